-- `benchlua search SCENARIO.lua --over NAME=LOW..HIGH`.
local errors = require("benchlua.util.errors")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

local M = {}

local FINEST_PRECISION = 0.001

---@return any
function M.parser()
  local parser = parsers.new(
    "search",
    "Find the highest value that passes the scenario's thresholds, does not overload the server, and has "
      .. "under 1% errors."
  )
  parser:group(
    "Study",
    parser
      :option(
        "--over",
        "The range of a bl.param, rate or concurrency. A parameter stays whole if both ends are."
      )
      :argname("NAME=LOW..HIGH")
      :count(1)
      :overwrite(false),
    parser:option("--precision", "End when a failing value is this close. Default: 5%."):argname("SHARE"),
    study.resume_option(parser)
  )
  options.add(parser)
  outputs.add(parser, { load = true, axes = true })
  return parser
end

---@param given string such as "rate=1..100"
---@param varied Varied
---@return string name
---@return table range without its precision
local function parse_range(given, varied)
  local name, low, high = given:match("^%s*([^=%s]+)%s*=%s*(%S-)%s*%.%.%s*([^.%s]%S*)%s*$")
  if not name then errors.usage("--over needs a name and a range, as in --over rate=1..100") end
  local range = { low = varied:value(name, low), high = varied:value(name, high) }
  if not (type(range.low) == "number" and type(range.high) == "number") then
    errors.usage("--over %s: a search needs finite numbers; `benchlua sweep` takes other values", given)
  elseif not (range.low > 0 and range.low < range.high) then
    errors.usage("--over %s: LOW must be above 0, and HIGH above LOW", given)
  end
  range.whole = name == "concurrency" or name ~= "rate" and (low .. high):find("^%d+$") ~= nil
  return name, range
end

---@param argv string[]
---@return integer exit_code
function M.main(argv)
  local args = M.parser():parse(argv)
  local overrides, given = options.read(args, { "search", unpack(argv) })
  local varied = require("benchlua.studies.varied").new(args.scenario, overrides)
  local name, range = parse_range(args.over, varied)
  range.precision = study.share("precision", args.precision, FINEST_PRECISION)
  local function prepare(trial)
    return varied:apply(trial.params)
  end
  local plan = { kind = "search", over = { name }, range = range }
  return study.conduct(
    args,
    { plan = plan, overrides = overrides, options = given, prepare = prepare },
    { { params = { [name] = range.low } }, { params = { [name] = range.high } } }
  )
end

return M
