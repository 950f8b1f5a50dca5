-- bl.scenario: checks what the user wrote, and gives it one shape for the runner.
local check_load = require("benchlua.api.load").check
local check_scrape = require("benchlua.api.scrape").check
local check_target = require("benchlua.api.target").check
local lists = require("benchlua.util.lists")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

---@alias benchlua.Check fun(reply: benchlua.Reply, request: benchlua.Request, row: table): boolean?, string?, string?

---@class DeclaredWorkload
---@field name string
---@field dataset? benchlua.Dataset
---@field load bl.Load
---@field session? fun(ctx: bl.SessionContext)
---@field check? benchlua.Check
---@field slo? table<string, number>
---@field slo_as_written? table<string, bl.Time>
---@field target? string nil where each request names its own
---@field stages Stage[] set by run.scenario_file

---@class Scenario
---@field name string
---@field targets table<string, benchlua.Target> a lone one is "default"
---@field workloads table<string, DeclaredWorkload> likewise
---@field names_targets boolean
---@field names_workloads boolean
---@field thresholds string[]
---@field setup? function
---@field teardown? function
---@field cost_per_hour? number
---@field max_in_flight? integer
---@field gpus? number
---@field server? DeclaredServer
---@field scrape ScrapeSettings|false
---@field mock table
---@field params table<string, any> this and the rest are set by run.scenario_file
---@field param_help table<string, string>
---@field source? string
---@field warnings? string[] that came while it was loaded
---@field overrides Overrides
local Scenario = {}

local LIMIT = { type = "time", above = 0 }
local PAUSE = { type = "time", min = 0 }
-- stylua: ignore
local SLO_FIELDS = {
  ttft = LIMIT, ttfa = LIMIT, tpot = LIMIT, itl = LIMIT, e2el = LIMIT,
  response_latency = LIMIT, transcript_lag = LIMIT, interrupt_latency = LIMIT,
  rtf = { type = "number", above = 0 }, underrun = PAUSE, underrun_total = PAUSE,
}

local WORKLOAD_FIELDS = {
  dataset = "callable",
  load = "table",
  session = "callable",
  check = "callable|list",
  slo = "table",
  target = "string|table",
}
local FIELDS = tables.union(WORKLOAD_FIELDS, {
  name = "string",
  targets = "table",
  workloads = "table",
  thresholds = "list",
  setup = "callable",
  teardown = "callable",
  cost_per_hour = { type = "number", min = 0 },
  gpus = { type = "number", above = 0 },
  server = "string|table",
  max_in_flight = { type = "integer", min = 1, max = 1e7 },
  scrape = "any",
  mock = "table",
})

---Names become tags, which thresholds must be able to spell.
---@param map table
---@param what string
---@return string[]
local function names_of(map, what)
  local names = text.sorted_keys(map)
  for _, name in ipairs(names) do
    if type(name) ~= "string" or not name:find("^[%w_.-]+$") then
      schema.refuse(what, name, "each needs a name of letters, digits, _ . and -, as in { chat = { ... } }")
    end
  end
  if #names == 0 then schema.refuse(what, nil, "give at least one") end
  return names
end

---@param scenario Scenario gains a target that the workload declares itself
---@param name string
---@param wanted? string|table
---@param what string
---@return string?
local function choose_target(scenario, name, wanted, what)
  local known = text.sorted_keys(scenario.targets)
  if type(wanted) == "table" then
    if scenario.targets[name] then schema.refuse(what, "target", "`targets` has a `%s` already", name) end
    scenario.targets[name], scenario.names_targets = check_target(wanted, what .. ".target"), true
    return name
  elseif wanted and not scenario.targets[wanted] then
    schema.refuse(what, "target", "there is no target `%s`; %s", wanted, text.suggest(wanted, known))
  end
  return wanted
end

---@param given? benchlua.Check|benchlua.Check[]
---@param what string
---@return benchlua.Check? check that gives the first failure of a list
local function one_check(given, what)
  if type(given) ~= "table" or getmetatable(given) then
    return given --[[@as benchlua.Check?]]
  end
  for i, check in ipairs(given) do
    schema.check({ check = check }, { check = "callable" }, ("%s: entry %d of `check`"):format(what, i))
  end
  return function(reply, request, row)
    for _, check in ipairs(given) do
      local passed, why, code = check(reply, request, row)
      if not passed then return false, why, code end
    end
    return true
  end
end

---@param scenario Scenario
---@param name string
---@param own table
---@param shared table the scenario's fields, for what the workload leaves out
---@param prefix string
---@return DeclaredWorkload
local function check_workload(scenario, name, own, shared, prefix)
  local what, slo = prefix == "" and "bl.scenario" or prefix:sub(1, -2), own.slo or shared.slo
  local workload = {
    name = name,
    dataset = own.dataset or shared.dataset,
    session = own.session or shared.session,
    check = one_check(
      own.check or shared.check,
      own.check and prefix ~= "" and prefix:sub(1, -2) or "bl.scenario"
    ),
    load = check_load(own.load or shared.load, (own.load and prefix or "") .. "load"),
    slo = slo and schema.check(slo, SLO_FIELDS, (own.slo and prefix or "") .. "slo"),
    slo_as_written = slo,
    target = choose_target(scenario, name, own.target or shared.target, what),
  }
  if not (workload.dataset or workload.session) then
    schema.refuse(what, nil, "`dataset` is required, as in dataset = bl.datasets.random()")
  end
  return workload
end

---@param scenario Scenario
---@param fields table
local function add_targets(scenario, fields)
  for _, name in ipairs(fields.targets and names_of(fields.targets, "targets") or {}) do
    scenario.targets[name] = check_target(fields.targets[name], "targets." .. name)
  end
  if fields.target and (type(fields.target) == "table" or not fields.targets) then
    scenario.targets.default, fields.target = check_target(fields.target, "target"), "default"
  end
end

---@param scenario Scenario
---@param declared string[] the targets that belong to no one workload
local function assign_default_targets(scenario, declared)
  for name, workload in pairs(scenario.workloads) do
    if not workload.target and #declared == 0 then
      scenario.targets.default = scenario.targets.default or check_target({}, "target")
      workload.target = "default"
    elseif not workload.target then
      workload.target = #declared == 1 and declared[1] or scenario.targets[name] and name or nil
    end
  end
end

local M = {}

---@param given bl.Scenario
---@return Scenario
function M.define(given)
  local fields = schema.check(given, FIELDS, "bl.scenario")
  local scenario = setmetatable({
    name = fields.name,
    targets = {},
    workloads = {},
    names_targets = fields.targets ~= nil,
    names_workloads = fields.workloads ~= nil,
    thresholds = fields.thresholds or {},
    setup = fields.setup,
    teardown = fields.teardown,
    cost_per_hour = fields.cost_per_hour,
    gpus = fields.gpus,
    server = fields.server and require("benchlua.api.server").check(fields.server),
    max_in_flight = fields.max_in_flight,
    scrape = check_scrape(fields.scrape),
    mock = fields.mock or {},
  }, Scenario)
  for _, threshold in ipairs(scenario.thresholds) do
    if type(threshold) ~= "string" then
      schema.refuse("bl.scenario", "thresholds", 'each threshold is text, such as "ttft.p99 < 800ms"')
    end
  end
  add_targets(scenario, fields)
  local declared = text.sorted_keys(scenario.targets)
  for _, name in ipairs(fields.workloads and names_of(fields.workloads, "workloads") or { "default" }) do
    local what = "workloads." .. name
    local own = fields.workloads and schema.check(fields.workloads[name], WORKLOAD_FIELDS, what) or fields
    scenario.workloads[name] =
      check_workload(scenario, name, own, fields, own == fields and "" or what .. ".")
  end
  assign_default_targets(scenario, declared)
  return scenario
end

---Adds the limits of --slo and --threshold.
---@param scenario Scenario
---@param slo? table<string, string>
---@param thresholds? string[]
function M.add_limits(scenario, slo, thresholds)
  for _, workload in pairs(slo and scenario.workloads or {}) do
    workload.slo_as_written = tables.merge(workload.slo_as_written or {}, slo or {})
    workload.slo = schema.check(workload.slo_as_written, SLO_FIELDS, "--slo")
  end
  scenario.thresholds = lists.append({}, scenario.thresholds, thresholds)
end

---@param value any
---@return boolean
function M.is(value)
  return getmetatable(value) == Scenario
end

return M
