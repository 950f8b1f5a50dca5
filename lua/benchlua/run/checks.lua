-- What can be refused, or warned of, before anything is sent.
local datasets = require("benchlua.api.dataset")
local loads = require("benchlua.api.load")
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")
local text = require("benchlua.util.text")
local thresholds = require("benchlua.metrics.thresholds")

local checks = {}

---@param scenario Scenario
---@param has_baseline boolean
function checks.thresholds(scenario, has_baseline)
  local stages, has_slo, has_sessions = {}, false, false
  for _, workload in pairs(scenario.workloads) do
    table.move(workload.stages, 1, #workload.stages, #stages + 1, stages)
    has_slo, has_sessions = has_slo or workload.slo ~= nil, has_sessions or workload.session ~= nil
  end
  thresholds.check(scenario.thresholds, {
    tags = {
      workload = scenario.names_workloads and text.sorted_keys(scenario.workloads) or {},
      target = scenario.names_targets and text.sorted_keys(scenario.targets) or {},
      stage = loads.stage_names(stages),
    },
    has_baseline = has_baseline,
    has_slo = has_slo,
    has_sessions = has_sessions,
    has_cost = scenario.cost_per_hour ~= nil,
  })
end

---Warns of built-in parts that lack the partner which they are nearly always meant to have.
---@param scenario Scenario
function checks.pairings(scenario)
  for _, workload in pairs(scenario.workloads) do
    local dataset, session, load =
      datasets.about(workload.dataset) or {}, origins.of(workload.session), workload.load
    if session and session.name == "conversation" and dataset.options and dataset.options.turns == false then
      log.warn("bl.conversation plays only first turns, since the dataset lacks turns = true")
    end
    if dataset.name == "trace" and not (load.arrivals or load.rate or load.concurrency or load.stages) then
      log.warn("the trace's rows go all at once; for its own times, set load.arrivals = bl.arrivals.trace()")
    end
  end
end

return checks
