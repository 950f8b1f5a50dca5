-- What can be refused, or warned of, before anything is sent.
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")
local text = require("benchlua.util.text")

local checks = {}

-- A limit of more seconds than this, written without a unit, was probably meant in milliseconds.
local LONGEST_LIKELY_S = { tpot = 1, itl = 5, e2el = 300, e2el_due = 300, session_time = 3600 }
local LONGEST_LIKELY_WAIT_S = 30

---@param scenario Scenario
---@param has_baseline boolean
function checks.thresholds(scenario, has_baseline)
  if not next(scenario.thresholds or {}) then return end
  local stages, has_slo, has_sessions = {}, false, false
  for _, workload in pairs(scenario.workloads) do
    for _, stage in ipairs(workload.stages) do
      if stage.name and stage.phase == "measure" then stages[stage.name] = true end
    end
    has_slo, has_sessions = has_slo or workload.slo ~= nil, has_sessions or workload.session ~= nil
  end
  local has_cost = scenario.cost_per_hour ~= nil
  for _, target in pairs(scenario.targets) do
    has_cost = has_cost or target.prices ~= nil
  end
  require("benchlua.metrics.thresholds").check(scenario.thresholds, {
    tags = {
      workload = scenario.names_workloads and text.sorted_keys(scenario.workloads) or {},
      target = scenario.names_targets and text.sorted_keys(scenario.targets) or {},
      stage = text.sorted_keys(stages),
    },
    has_baseline = has_baseline,
    has_slo = has_slo,
    has_sessions = has_sessions,
    has_gpus = scenario.gpus ~= nil,
    has_cost = has_cost,
  })
end

---@param where string
---@param figure string
---@param written any
local function doubt_bare_time(where, figure, written)
  local seconds = tonumber(written)
  if seconds and seconds > (LONGEST_LIKELY_S[figure] or LONGEST_LIKELY_WAIT_S) then
    local message =
      '%s: a bare number means seconds, so the limit is %g s. Write "%gms", or "%gs" if that is meant.'
    log.warn(message, where, seconds, seconds, seconds)
  end
end

---@param scenario Scenario
local function warn_of_bare_times(scenario)
  local seen = {}
  for _, name in ipairs(text.sorted_keys(scenario.workloads)) do
    local slo = scenario.workloads[name].slo_as_written or {}
    for _, figure in ipairs(not seen[slo] and text.sorted_keys(slo) or {}) do
      if figure ~= "rtf" then doubt_bare_time("slo." .. figure, figure, slo[figure]) end
    end
    seen[slo] = true
  end
  if not next(scenario.thresholds or {}) then return end
  for _, threshold in ipairs(require("benchlua.metrics.thresholds").parse_all(scenario.thresholds)) do
    local figure = threshold.figure
    if figure.unit == "ms" and not figure.spelled_in_ms then
      local bare = threshold.text:match("[<>=+]%s*([%d.]+)%s*$")
      doubt_bare_time(('threshold "%s"'):format(threshold.text), figure.base, bare)
    end
  end
end

---Warns of what is allowed but seldom meant: a limit of very many seconds, or a built-in part without
---the partner that it nearly always has.
---@param scenario Scenario
function checks.pairings(scenario)
  warn_of_bare_times(scenario)
  for _, workload in pairs(scenario.workloads) do
    local dataset, session, load =
      origins.of(workload.dataset) or {}, origins.of(workload.session), workload.load
    if session and session.name == "conversation" and dataset.options and dataset.options.turns == false then
      log.warn("bl.conversation plays only first turns, since the dataset lacks turns = true")
    end
    if dataset.name == "trace" and not (load.arrivals or load.rate or load.concurrency or load.stages) then
      log.warn("the trace's rows go all at once; for its own times, set load.arrivals = bl.arrivals.trace()")
    end
  end
end

return checks
