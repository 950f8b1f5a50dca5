-- `ab`: pairs of runs on two servers, each pair with a seed of its own.
local comparison = require("benchlua.studies.comparison")
local differences = require("benchlua.studies.differences")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local statistics = require("benchlua.metrics.statistics")

local M = {}

---@param plan StudyPlan
---@return integer
function M.count(plan)
  return 2 * plan.repeats
end

---How much noise is too much depends on how far apart the sides are, which only the end tells.
---@param point StudyPoint
---@return boolean
function M.usable(point)
  local summary = point.summary
  local bounded = summary.verdict.valid or summary.bounds ~= nil
  return bounded and (point.side == "a" or not outcome.is_spoiled(summary))
end

---@param plan StudyPlan
---@param list StudyPoint[]
---@return Comparison
local function comparison_of(plan, list)
  local sides = { a = {}, b = {} }
  for _, point in ipairs(list) do
    sides[point.side][point.pair] = point.summary
  end
  return {
    a = sides.a,
    b = sides.b,
    method = "paired",
    estimator = statistics.paired_difference,
    tolerance = plan.tolerance,
    figures = plan.figures,
    more_evidence = "more --pairs or longer runs would tell",
  }
end

---@param plan StudyPlan
---@param point StudyPoint
local function require_usable(plan, point)
  if outcome.nothing_succeeded(point.summary) then
    local cause = point.summary.error_causes[1]
    errors.raise(
      errors.EXIT.probe,
      "no request succeeded in the run %s%s",
      point.dir,
      cause and ": " .. cause.message or ""
    )
  end
  if not M.usable(point) or plan.strict and point.pass == nil then points.give_up(point) end
end

---Noise can hide a regression by shifting the figures, or by scattering them so that the interval is wide.
---@param row Difference
---@param tolerance number
---@return number? the least relative width of bounds that makes a run suspect; nil if the row is settled
local function suspect_width(row, tolerance)
  if row.code == "noise_may_regress" then return 0 end
  local loss = row.better and row.change and row.change * (row.better == "lower" and 1 or -1)
  return loss and loss > tolerance and tolerance or nil
end

---@param plan StudyPlan
---@param list StudyPoint[]
---@return StudyPoint[] the runs whose noise may hide a regression, the noisiest first
local function noisy_runs(plan, list)
  local rows, found = comparison.differences(comparison_of(plan, list), list), {}
  if differences.exit_code(rows) == errors.EXIT.threshold then return found end
  for number, point in ipairs(list) do
    local width = 0
    for _, row in ipairs(rows) do
      local least = suspect_width(row, plan.tolerance)
      local low, high = figures.bounds(point.summary, row.figure)
      local own = least and low < high and (high - low) / math.max(row.a, row.b, 1e-9)
      if own and own > least then width = math.max(width, own) end
    end
    found[#found + 1] = width > 0 and { point = point, rank = -width, number = number } or nil
  end
  return lists.pluck(lists.sort_by(found, "rank", "number"), "point")
end

---In ABBA order, a steady drift of the machines falls on both sides alike.
---@param plan StudyPlan
---@param runner StudyRunner
function M.run(plan, runner)
  for pair = 1, plan.repeats do
    for _, side in ipairs(pair % 2 == 1 and { "a", "b" } or { "b", "a" }) do
      local trial = { params = {}, seed = plan.seed + pair - 1, side = side, pair = pair }
      require_usable(plan, runner.measure(trial))
    end
  end
  repeat
    local remade
    for _, point in ipairs(noisy_runs(plan, runner.points)) do
      remade = remade or runner.remake(point)
    end
    if remade then require_usable(plan, remade) end
  until not remade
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
  local failed = {}
  for _, point in ipairs(study.points) do
    failed[#failed + 1] = point.side == "b" and #point.summary.thresholds > 0 and point.why or nil
  end
  local code = comparison.conclude(comparison_of(plan, study.points), study)
  if #failed == 0 then return code end
  study.conclusion = ("%s In %d of %s, B %s."):format(
    study.conclusion,
    #failed,
    format.plural(plan.repeats, "run"),
    failed[1]
  )
  return code == errors.EXIT.usage and code or errors.EXIT.threshold
end

return M
