-- `ab`: pairs of runs on two servers, each pair with a seed of its own.
local comparison = require("benchlua.studies.comparison")
local errors = require("benchlua.util.errors")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local statistics = require("benchlua.studies.statistics")

local M = {}

---@param plan StudyPlan
---@return integer
function M.count(plan)
  return 2 * plan.repeats
end

---In ABBA order, a steady drift of the machines falls on both sides alike.
---@param plan StudyPlan
---@param measure fun(trial: StudyTrial): StudyPoint
function M.run(plan, measure)
  for pair = 1, plan.repeats do
    for _, side in ipairs(pair % 2 == 1 and { "a", "b" } or { "b", "a" }) do
      local point = measure({ params = {}, seed = plan.seed + pair - 1, side = side, pair = pair })
      if outcome.nothing_succeeded(point.summary) then
        errors.raise(errors.EXIT.probe, "no request succeeded in the run %s", point.dir)
      end
      points.require_valid(point)
    end
  end
end

---An unfinished study gets no verdict: stopping when the figures look clear would void the intervals.
---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  study.sides = plan.sides
  if not study.complete then
    study.method, study.tolerance, study.differences = "paired", plan.tolerance, json.array({})
    study.conclusion = ("No verdict: %d of %d runs were made."):format(#study.points, M.count(plan))
    return errors.EXIT.ok
  end
  local sides, failed = { a = {}, b = {} }, {}
  for _, point in ipairs(study.points) do
    sides[point.side][point.pair] = point.summary
    failed[#failed + 1] = point.side == "b" and #point.summary.thresholds > 0 and point.why or nil
  end
  local code = comparison.conclude({
    a = sides.a,
    b = sides.b,
    method = "paired",
    estimator = statistics.paired_difference,
    tolerance = plan.tolerance,
    figures = plan.figures,
    more_evidence = "more --pairs or longer runs would tell",
  }, study)
  if #failed == 0 then return code end
  study.conclusion = ("%s In %d of %s, B %s."):format(
    study.conclusion,
    #failed,
    format.plural(plan.repeats, "run"),
    failed[1]
  )
  return math.max(code, errors.EXIT.threshold)
end

return M
