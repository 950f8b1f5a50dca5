-- What can be refused before anything is sent.
local loads = require("benchlua.api.load")
local text = require("benchlua.util.text")
local thresholds = require("benchlua.metrics.thresholds")

local checks = {}

---@param scenario Scenario
---@param has_baseline boolean
function checks.thresholds(scenario, has_baseline)
  local stages, has_slo = {}, false
  for _, workload in pairs(scenario.workloads) do
    table.move(workload.stages, 1, #workload.stages, #stages + 1, stages)
    has_slo = has_slo or workload.slo ~= nil
  end
  thresholds.check(scenario.thresholds, {
    tags = {
      workload = scenario.names_workloads and text.sorted_keys(scenario.workloads) or {},
      target = scenario.names_targets and text.sorted_keys(scenario.targets) or {},
      stage = loads.stage_names(stages),
    },
    has_baseline = has_baseline,
    has_slo = has_slo,
    has_cost = scenario.cost_per_hour ~= nil,
  })
end

return checks
