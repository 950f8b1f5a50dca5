-- `benchlua ab SCENARIO.lua URL_A URL_B`.
local errors = require("benchlua.util.errors")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local secrets = require("benchlua.util.secrets")
local study = require("benchlua.cli.study")
local tables = require("benchlua.util.tables")
local urls = require("benchlua.net.url")

local DEFAULT_PAIRS = 6

local parser = parsers.new(
  "ab",
  "Tell whether server B is worse than server A, from pairs of runs. In place of a URL, a side may be "
    .. "NAME=VALUE for a bl.param, or the simulated server: mock, or mock:itl=6ms,ttft=30ms."
)
local pairs_flag = { "--pairs", "N", "Pairs of runs, as --repeat also says. Default: 6." }
parsers.add(parser, "Study", { pairs_flag }, study.FLAGS)
parsers.add(parser, "Comparison", study.COMPARISON_FLAGS)
options.add(parser)
parser:argument("url_a", "The server to compare against."):argname("URL_A")
parser:argument("url_b", "The server under test."):argname("URL_B"):args("?")
outputs.add(parser, { load = true })

local M = { parser = parser }

---@class AbSide
---@field overrides Overrides
---@field mock? table<string, string>

---@param flags string such as "itl=6ms,ttft=30ms"
---@param shared? table<string, string> those of --mock-option
---@return table<string, string>
local function mock_flags(flags, shared)
  local all = tables.copy(shared or {})
  for flag in flags:gmatch("[^,]+") do
    local name, value = flag:match("^%-*([^=]+)=(.*)$")
    if not name then errors.usage("a mock's flags are written as in mock:itl=6ms,ttft=30ms") end
    secrets.add_headers({ [name] = value })
    all[name] = value
  end
  return all
end

---@param written string
---@param path string the scenario's file
---@param overrides Overrides
---@param given CommandOptions
---@return AbSide
local function parse_side(written, path, overrides, given)
  local name, value = written:match("^([%a_][%w_-]*)=(.*)$")
  if name then
    local varied = require("benchlua.studies.varied").new(path, overrides)
    return { overrides = varied:apply({ [name] = varied:value(name, value) }) }
  end
  secrets.add_url(written)
  local is_mock = written == "mock" or written:find("^mock:%D")
  if overrides.url or given.mock and not is_mock then
    errors.usage("%s and `%s` name two servers: give one", overrides.url and "--url" or "--mock", written)
  end
  if is_mock then return { overrides = overrides, mock = mock_flags(written:sub(6), given.mock) } end
  local url, why = urls.parse(written)
  if not url then errors.usage("`%s` cannot be a URL: %s", written, why) end
  return { overrides = tables.merge(overrides, { url = written }) }
end

---@param args table
---@param given CommandOptions
---@return integer
local function pair_count(args, given)
  if args.pairs and given.repeats then errors.usage("--pairs and --repeat say the same: give one") end
  local count = args.pairs and (tonumber(args.pairs) or 0) or given.repeats or DEFAULT_PAIRS
  if not (count >= 2 and count % 1 == 0) then
    errors.usage("`ab` needs a whole number of pairs, 2 or more")
  end
  return count
end

---@param args table
---@return integer exit_code
function M.main(args)
  if not args.url_b then
    if args.scenario:find("%.lua$") then parser:error("missing argument 'URL_B'") end
    args.scenario, args.url_a, args.url_b = nil, args.scenario, args.url_a
  end
  args.over = { args.url_a, args.url_b }
  local wish = { needs_no_server = not args.url_a:find("^[%w_-]+=") }
  local overrides, given = options.read(args, wish)
  local sides, labels, trials = {}, {}, {}
  for i, side in ipairs({ "a", "b" }) do
    local written = args["url_" .. side]
    sides[side] = parse_side(written, args.scenario, overrides, given)
    labels[side], trials[i] = { label = secrets.redact(written) }, { params = {}, side = side, pair = 1 }
  end
  local plan = {
    kind = "ab",
    over = {},
    mock = (sides.a.mock or sides.b.mock) ~= nil,
    sides = labels,
    repeats = pair_count(args, given),
    tolerance = study.share("tolerance", args.tolerance, 0),
  }
  local function prepare(trial)
    return sides[trial.side].overrides, sides[trial.side].mock
  end
  return study.conduct(args, { overrides = overrides, options = given, prepare = prepare }, plan, trials)
end

return M
