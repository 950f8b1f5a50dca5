-- `benchlua sweep SCENARIO.lua --over NAME=1,2,4`.
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local scenario_file = require("benchlua.run.scenario_file")
local study = require("benchlua.cli.study")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local parser = parsers.new("sweep", "Run a scenario once for each combination of the listed values.")
local help = "Values for a bl.param, rate, concurrency or url. Give it again for more names."
parsers.add(parser, "Study", { { "--over", "NAME=1,2,4", help, count = "*" } }, study.FLAGS)
options.add(parser)
outputs.add(parser, { load = true, axes = true })

local M = { parser = parser }

---@param given string such as "rate=1,2,4"
---@param varied Varied
---@return string name
---@return any[] values
local function parse_list(given, varied)
  local name, list = given:match("^%s*([^=%s]+)%s*=(.*)$")
  if not name then errors.usage("--over needs a name and its values, as in --over rate=1,2,4") end
  if list:find("^[%d.]+%.%.[%d.]+$") then
    errors.usage(
      "--over %s is a range: list the values, as in %s=1,2,4, or use `benchlua search`",
      given,
      name
    )
  end
  local values, seen = {}, {}
  for written in (list .. ","):gmatch("([^,]*),") do
    if not written:find("%S") then
      errors.usage("--over %s: a value is missing; write %s=1,2,4", name, name)
    end
    local value = varied:value(name, text.trim(written))
    if seen[value] then
      errors.usage("--over %s lists %s twice: use --repeat to run it again", name, value)
    end
    values[#values + 1], seen[value] = value, true
  end
  return name, values
end

---A start may take minutes, so the names that change the server's command go outermost.
---@param plan table
---@param setting_with fun(params: table): string
---@return string[]? order nil if it is that of the command line
local function fewest_starts(plan, setting_with)
  local first, outer, inner = {}, {}, {}
  for name, values in pairs(plan.values) do
    first[name] = values[1]
  end
  local setting = setting_with(first)
  if setting == "" then return nil end
  for _, name in ipairs(plan.over) do
    local restarts = false
    for _, value in ipairs(plan.values[name]) do
      restarts = restarts or setting_with(tables.merge(first, { [name] = value })) ~= setting
    end
    table.insert(restarts and outer or inner, name)
  end
  lists.append(outer, inner)
  return not tables.same(outer, plan.over) and outer or nil
end

---@param given string[] each --over
---@param varied Varied
---@return string[] names
---@return table<string, any[]> values by name
function M.read_lists(given, varied)
  local names, by_name = {}, {}
  for i, written in ipairs(given) do
    local name, values = parse_list(written, varied)
    if by_name[name] then errors.usage("--over names %s twice: put its values in one list", name) end
    names[i], by_name[name] = name, values
  end
  return names, by_name
end

---@param args table
---@return integer exit_code
function M.main(args)
  if not options.take_lists(args) then parser:error("missing option '--over'") end
  local job, varied = study.varying(args)
  local plan, trials = { kind = "sweep" }, {}
  plan.over, plan.values = M.read_lists(args.over, varied)
  plan.order = not job.options.mock
      and fewest_starts(plan, function(params)
        return require("benchlua.run.server").setting(scenario_file.file(args.scenario, varied:apply(params)))
      end)
    or nil
  for i, params in ipairs(require("benchlua.studies.sweep").combinations(plan)) do
    trials[i] = { params = params }
  end
  return study.conduct(args, job, plan, trials)
end

return M
