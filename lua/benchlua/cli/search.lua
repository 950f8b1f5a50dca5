-- `benchlua search SCENARIO.lua --over NAME=LOW..HIGH`.
local errors = require("benchlua.util.errors")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

local FINEST_PRECISION, DEFAULT_MAX_LENGTH, FIRST_RATE = 0.001, 64, 4
-- stylua: ignore
local FLAGS = {
  { "--over", "NAME=LOW..HIGH", "The range of a bl.param, rate or concurrency. A parameter stays whole if both ends are. "
    .. "`rate` and `concurrency` need no range.", count = 1, overwrite = false },
  { "--precision", "SHARE", "End when a failing value is this close. Default: 5%." },
  { "--max-length", "N", "Make a run that cannot tell at most this many times as long. Default: 64." },
}

local parser = parsers.new(
  "search",
  "Find the highest value that passes the scenario's thresholds, that the server keeps up with, and that has "
    .. "under 1% errors."
)
parsers.add(parser, "Study", FLAGS, study.FLAGS)
options.add(parser)
outputs.add(parser, { load = true, axes = true })

local M = { parser = parser }

---An open search starts where the scenario stands.
---@param name "rate"|"concurrency"
---@param path string
---@param varied Varied
---@return table range
local function open_range(name, path, varied)
  local first = varied:value(name, name == "rate" and tostring(FIRST_RATE) or "1")
  local loaded, scenario = pcall(require("benchlua.run.scenario_file").file, path, varied:apply({}))
  local own = loaded and (scenario.params[name] or select(2, next(scenario.workloads)).load[name])
  local usable = name == "rate" and type(own) == "number" and own > 0 and own < math.huge
  return { low = usable and own or first, whole = name == "concurrency" }
end

---@param given string such as "rate=1..100", or "rate"
---@param path string the scenario's file
---@param varied Varied
---@return string name
---@return table range without its precision
local function parse_range(given, path, varied)
  if given == "rate" or given == "concurrency" then return given, open_range(given, path, varied) end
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

---@param args table
---@return integer exit_code
function M.main(args)
  local job, varied = study.varying(args)
  local name, range = parse_range(args.over, args.scenario, varied)
  range.precision = study.share("precision", args.precision, FINEST_PRECISION)
  range.max_length = parsers.whole_number("max-length", args.max_length, 1) or DEFAULT_MAX_LENGTH
  local trials = { { params = { [name] = range.low } }, range.high and { params = { [name] = range.high } } }
  return study.conduct(args, job, { kind = "search", over = { name }, range = range }, trials)
end

return M
