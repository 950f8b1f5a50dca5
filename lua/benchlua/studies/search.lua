-- `search`: the highest value at which the server passes.
local EXIT = require("benchlua.util.errors").EXIT
local bisect = require("benchlua.studies.bisect")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local statistics = require("benchlua.studies.statistics")
local study_digest = require("benchlua.report.study_digest")

local M = { MAX_ERROR_RATE = 0.01 }

local best_shape = json.shape({ "name", "value", "dir", "fails_at", "why", "precision" })

---@param plan StudyPlan
---@param measure fun(trial: StudyTrial): StudyPoint
function M.run(plan, measure)
  bisect.highest(plan.range, function(value, confirming)
    for round = 0, plan.repeats - 1 do
      local seed = plan.seed + round + (confirming and plan.repeats or 0)
      local point =
        measure({ params = { [plan.over[1]] = value }, seed = seed, confirms = confirming or nil })
      points.require_valid(point)
      if not point.pass then return false end
    end
    return true
  end)
end

---@param list StudyPoint[]
---@param name string
---@return StudyPoint? passed the last run at the highest value below every failure
---@return StudyPoint? failed the lowest failure
local function bounds(list, name)
  local passed, failed
  for _, point in ipairs(list) do
    if point.pass == false and (not failed or point.params[name] < failed.params[name]) then
      failed = point
    end
  end
  for _, point in ipairs(list) do
    local value = point.params[name]
    local below = not failed or value < failed.params[name]
    if point.pass and below and (not passed or value >= passed.params[name]) then passed = point end
  end
  return passed, failed
end

---@param list StudyPoint[]
---@return string? warning about the threshold that lacks the most samples
local function too_few_samples(list)
  local worst, warning = 1, nil
  for _, point in ipairs(list) do
    for _, result in ipairs(point.summary.thresholds) do
      local figure = assert(figures.parse(result.figure))
      local samples = figure.percent
        and figure.percent % 100 > 0
        and figures.distribution(point.summary, figure)
      local needed = samples and statistics.samples_needed(figure.percent) or 1
      if samples and samples.count / needed < worst then
        worst = samples.count / needed
        warning = ("Too few requests for %s: it needs %s samples, and the run %s has %s. Raise %s."):format(
          figure.name,
          format.count(needed),
          point.dir,
          format.count(samples.count),
          "--requests or --duration"
        )
      end
    end
  end
  return warning
end

---A short run of random arrivals may be far from the rate that it is filed under.
---@param list StudyPoint[]
---@param name string
---@param best table
---@return string?
local function stray_rate(list, name, best)
  for _, point in ipairs(list) do
    local load = point.summary.load
    local off = load.asked_per_s and load.planned_per_s and load.planned_per_s / load.asked_per_s - 1
    local decides = point.params[name] == best.value or point.params[name] == best.fails_at
    if decides and off and math.abs(off) > best.precision then
      return ("The random arrivals of the run %s came at %s, %s against the rate asked, which is more than %s"):format(
        point.dir,
        format.figure(load.planned_per_s, "/s"),
        format.change(off),
        "the precision. Longer runs bring the two together."
      )
    end
  end
  return nil
end

---@param study table
---@param passed? StudyPoint
---@param failed? StudyPoint
---@return string
local function conclusion(study, passed, failed)
  local name = study.over[1]
  local function shown(point)
    return study_digest.value(point.params[name]) .. (name == "rate" and "/s" or "")
  end
  local limit = failed and ("%s %s"):format(shown(failed), failed.why)
  if not study.complete then
    local known = { passed and shown(passed) .. " passes" }
    known[#known + 1] = limit
    return ("unfinished, so no %s is confirmed%s"):format(
      name,
      known[1] and "; so far " .. table.concat(known, ", and ") or ""
    )
  end
  local goal = #study.points[1].summary.thresholds > 0 and "meets the SLO" or "the server keeps up with"
  if not passed then
    return ("there is no %s in the range that %s: %s; lower LOW"):format(name, goal, limit)
  end
  return ("highest %s that %s: %s; %s"):format(
    name,
    goal,
    shown(passed),
    limit or "that is the top of the range, so raise HIGH to find the limit"
  )
end

---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local name, warnings = plan.over[1], study.warnings
  local passed, failed = bounds(study.points, name)
  local best = best_shape({ name = name, precision = plan.range.precision })
  if passed and study.complete then
    best.value, best.dir = passed.params[name], passed.dir
  end
  best.fails_at, best.why = failed and failed.params[name], failed and failed.why
  study.best, study.conclusion = best, conclusion(study, passed, failed)
  local first = study.points[1] and study.points[1].summary
  if first and first.slo_attainment and #first.thresholds == 0 then
    table.insert(
      warnings,
      'The slo decided nothing. To search on it, add a threshold such as "slo_attainment >= 99%".'
    )
  end
  warnings[#warnings + 1] = too_few_samples(study.points)
  warnings[#warnings + 1] = stray_rate(study.points, name, best)
  if best.value then return EXIT.ok end
  return first and outcome.nothing_succeeded(first) and EXIT.probe or EXIT.threshold
end

return M
