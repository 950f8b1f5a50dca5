-- `search`: the highest value at which the server passes.
local EXIT = require("benchlua.util.errors").EXIT
local bottleneck = require("benchlua.studies.bottleneck")
local capacity = require("benchlua.studies.capacity")
local figures = require("benchlua.metrics.figures")
local evidence = require("benchlua.studies.evidence")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local merit = require("benchlua.studies.merit")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local statistics = require("benchlua.metrics.statistics")
local study_digest = require("benchlua.report.study_digest")
local tables = require("benchlua.util.tables")

local M = { max_error_rate = merit.ERROR_MARGIN }

local best_shape =
  json.shape({ "name", "value", "dir", "fails_at", "why", "precision", "low", "high", "served_per_s" })

---@param plan StudyPlan
---@return Range
local function range_of(plan)
  return tables.merge(plan.range, { repeats = plan.repeats })
end

---@param plan StudyPlan
---@param runner StudyRunner
function M.run(plan, runner)
  capacity.find(range_of(plan), function(trial)
    local point = runner.measure({
      params = { [plan.over[1]] = trial.value },
      seed = plan.seed + trial.round,
      confirms = trial.confirms or nil,
      length = trial.length > 1 and trial.length or nil,
    })
    if point.pass == nil then points.give_up(point) end
    return point.summary, point.why
  end)
end

---A run that met its thresholds may still be beyond the capacity, which only all runs together tell.
---@param plan StudyPlan
---@param study table whose points are replaced by copies that say so
---@return Capacity
local function read_points(plan, study)
  local runs, list = {}, json.array({})
  for i, point in ipairs(study.points) do
    list[i] = setmetatable(tables.copy(point), getmetatable(point))
    runs[#runs + 1] = point.pass ~= nil and capacity.run_of(list[i], plan.over[1], plan.seed, 1) or nil
  end
  local known = capacity.read(range_of(plan), runs)
  for _, run in ipairs(runs) do
    run.point.why = known.why[run]
    run.point.pass = not run.point.why
  end
  -- A run that could not be measured shows no limit of the server's.
  if known.failed and points.unsound_share(known.failed.run.point) then known.high = nil end
  study.points = list
  return known
end

---@param list StudyPoint[] those that make the answer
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

---@param name string
---@param value number
---@return string
local function shown(name, value)
  return study_digest.value(value) .. (name == "rate" and "/s" or "")
end

---@param plan StudyPlan
---@param study table
---@param known Capacity
---@return string
local function conclusion(plan, study, known)
  local name, passed, failed = plan.over[1], known.passed, known.failed
  local limit = failed and ("%s %s"):format(shown(name, failed.value), failed.why)
  if not study.complete then
    local so_far = { passed and shown(name, passed.value) .. " passes" }
    so_far[#so_far + 1] = limit
    return ("unfinished, so no %s is confirmed%s"):format(
      name,
      so_far[1] and "; so far " .. table.concat(so_far, ", and ") or ""
    )
  end
  local missed = passed and merit.missed_slo({ passed.run.summary })
  local goal = #study.points[1].summary.thresholds == 0 and "the server keeps up with"
    or missed and "passes the thresholds"
    or "meets the SLO"
  if failed and not known.high then
    local below = passed and ("%s passes, and "):format(shown(name, passed.value)) or ""
    return ("the limit was not found, as a threshold could not be judged: %s%s"):format(below, limit)
  end
  if not passed then
    if not plan.range.high then return ("there is no %s that %s: even %s"):format(name, goal, limit) end
    return ("there is no %s in the range that %s: %s; lower LOW"):format(name, goal, limit)
  end
  local sentence = ("highest %s that %s: %s; %s"):format(
    name,
    goal,
    shown(name, passed.value),
    limit or "that is the top of the range, so raise HIGH to find the limit"
  )
  if known.high and (known.low < passed.value or known.high > assert(failed).value) then
    sentence = ("%s. The limit lies between %s and %s."):format(
      sentence,
      shown(name, known.low),
      shown(name, known.high)
    )
  end
  return missed and ("%s. The answer %s."):format(sentence:gsub("%.$", ""), missed) or sentence
end

---@param plan StudyPlan
---@param known Capacity
---@return string? warning if the runs were too short to show the answer within the precision
local function wide_interval(plan, known)
  local gap = known.passed and known.high and known.failed.value / known.passed.value
  if not gap or known.high / known.low <= gap * (1 + 2 * plan.range.precision) then return nil end
  return "The runs were too short for this precision. Raise --requests, --duration or --max-length."
end

---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local known, warnings = read_points(plan, study), study.warnings
  local passed, failed, deciding = known.passed, known.failed, {}
  local best = best_shape({ name = plan.over[1], precision = plan.range.precision })
  if passed and study.complete then
    local point = passed.run.point
    best.value, best.dir, best.low, best.high = passed.value, point.dir, known.low, known.high
    best.served_per_s, deciding[1] = (point.summary.load.served or {}).per_s, point
  end
  best.fails_at, best.why = failed and failed.value, failed and failed.why
  study.best, study.conclusion = best, conclusion(plan, study, known)
  local first = study.points[1] and study.points[1].summary
  if first and first.slo_attainment and #first.thresholds == 0 then
    table.insert(
      warnings,
      'The slo decided nothing. To search on it, add a threshold such as "slo_attainment >= 99%".'
    )
  end
  warnings[#warnings + 1] = too_few_samples(deciding)
  warnings[#warnings + 1] = study.complete and (evidence.too_short(deciding[1]) or wide_interval(plan, known))
    or nil
  warnings[#warnings + 1] = bottleneck.describe(study)
  if best.value then return EXIT.ok end
  return first and outcome.nothing_succeeded(first) and EXIT.probe or EXIT.threshold
end

return M
