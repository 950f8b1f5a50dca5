-- One server setting of a plan: what its runs show of its capacity, and which run it needs next.
--
-- A setting is searched twice. Short runs screen it; long runs, the finals, measure it only if it may be the best.
local capacity = require("benchlua.studies.capacity")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")

local M = {}

local SCREEN_PRECISION = 0.2
-- A final run has this many requests, over the square of the precision: 2,000 at 5%.
local FINAL_REQUESTS = 5
-- Whether a run of N random arrivals meets a limit on latency is partly luck, worth LUCK / sqrt(N) of the rate. And a
-- short run flatters, by EASE / N: it starts with no queue, and ends before a rare burst comes. Both were set so that
-- the intervals hold on the servers of benchmarks/plans.lua.
local LUCK, EASE = 4.5, 40
-- More capacity than this many times the demand changes no plan.
local AMPLE = 32

---@class FleetPlan: StudyPlan
---@field settings { params: table<string, any>, price: number?, gpus: number? }[] those to choose among
---@field slo? string its limits, in words
---@field demand number
---@field headroom number
---@field precision number
---@field max_length number

---@class Sizing
---@field params table<string, any>
---@field price? number of a replica for an hour
---@field gpus? number of a replica
---@field points StudyPoint[] its runs so far
---@field first_rate? number where its current search starts

---@class Size
---@field capacity? number the highest rate that passed
---@field low? number
---@field high? number nil if no limit was found
---@field passed? StudyPoint
---@field failed? StudyPoint the lowest failure
---@field ceiling? number the rate of that run, or less if it was served at far less
---@field why? string that run's
---@field whys table<StudyPoint, string> why each run is beyond the capacity
---@field final boolean
---@field spoiled boolean the search ended at a run that the client distorted
---@field next? StudyTrial without `params`, and with `rate`; nil when this search is over

---@param summary table
---@return number sessions or requests, whichever the rate counts
function M.arrivals(summary)
  return summary.sessions and summary.sessions.started or summary.requests.sent
end

---@param point StudyPoint a failed one
---@return boolean whether a lower rate cannot help, as the server did not work or had no load to speak of
local function fails_idle(point)
  local summary = point.summary
  if summary.server_failure then return summary.requests.sent == 0 end
  if outcome.nothing_succeeded(summary) or points.unsound_share(point) then return true end
  local time_ms = summary.metrics.session_time_ms or summary.metrics.e2el_ms
  local in_flight = time_ms and point.params.rate * time_ms.mean / 1000 or math.huge
  return in_flight < (summary.slo_attainment == 0 and 1 or 0.02)
end

---@param size Size of a setting that a threshold limits, rather than its throughput
local function allow_for_luck(size)
  local count = math.max(1, M.arrivals(size.failed.summary))
  size.high = math.max(size.high, size.failed.params.rate * (1 + LUCK / math.sqrt(count)))
  if not size.passed then return end
  count = M.arrivals(size.passed.summary)
  size.low = math.min(size.low, size.capacity / (1 + LUCK / math.sqrt(count) + EASE / count))
end

---@param failed Standing
---@return number a little under what the server served if it fell behind, since no more can pass
local function below_served(failed)
  local summary = failed.run.summary
  local ended = summary.sessions and summary.sessions.ok or summary.requests.ok
  local served = failed.guess or ended > 0 and ended / summary.duration_s or math.huge
  local behind = failed.guess or served < failed.value / 2
  return behind and assert(tonumber(("%.3g"):format(0.9 * served))) or math.huge
end

---@param plan FleetPlan
---@param sizing Sizing
---@param final boolean
---@param length number of this search's shortest runs
---@return Size
local function read(plan, sizing, final, length)
  local seed, runs, spoiled = plan.seed + (final and 1 or 0), {}, false
  for _, point in ipairs(sizing.points) do
    if (point.final or false) == final then
      spoiled = spoiled or point.pass == nil
      runs[#runs + 1] = point.pass ~= nil and capacity.run_of(point, "rate", seed, length) or nil
    end
  end
  local known = capacity.read({
    low = runs[1] and runs[1].value or sizing.first_rate or 1,
    precision = final and plan.precision or math.max(plan.precision, SCREEN_PRECISION),
    first_step = final and 1 + 1.8 * plan.precision or 1.4,
    max_length = plan.max_length / length,
  }, runs)
  local passed, failed, trial = known.passed, known.failed, known.next
  local size = {
    final = final,
    spoiled = spoiled,
    whys = {},
    why = failed and failed.why,
    low = known.low,
    high = known.high,
  }
  size.capacity, size.passed, size.failed =
    passed and passed.value, passed and passed.run.point, failed and failed.run.point
  size.ceiling = failed and math.min(failed.value, 1.5 * below_served(failed))
  for run, why in pairs(known.why) do
    size.whys[run.point] = why
  end
  if failed and failed.run.summary.thresholds[1] then allow_for_luck(size) end
  local over = spoiled
    or passed and not failed and not passed.blind and passed.value >= AMPLE * plan.demand
    or failed and not passed and fails_idle(size.failed)
  -- The interval allows for luck, so the answer is not run again to confirm it.
  if trial and not (over or trial.confirms) then
    if failed and not passed then trial.value = math.min(trial.value, below_served(failed)) end
    local longer = trial.length * length
    size.next =
      { rate = trial.value, seed = seed, length = longer > 1 and longer or nil, final = final or nil }
  end
  return size
end

---@param plan FleetPlan
---@param sizing Sizing
---@return Size
function M.screen(plan, sizing)
  return read(plan, sizing, false, 1)
end

---@param plan FleetPlan
---@param sizing Sizing one that passed at some rate in its screening
---@return Size
function M.finals(plan, sizing)
  local passed = assert(M.screen(plan, sizing).passed)
  local length = passed.length or 1
  local wanted = length * FINAL_REQUESTS / plan.precision ^ 2 / math.max(1, M.arrivals(passed.summary))
  return read(plan, sizing, true, math.min(plan.max_length, math.max(length, math.ceil(wanted))))
end

---@param plan FleetPlan
---@param sizing Sizing
---@return Size by its finals, if those have come to a result
function M.size(plan, sizing)
  local screen = M.screen(plan, sizing)
  if not screen.passed then return screen end
  local finals = M.finals(plan, sizing)
  local size = (finals.passed or finals.failed and not finals.next) and finals or screen
  for point, why in pairs((size == screen and finals or screen).whys) do
    size.whys[point] = why
  end
  size.spoiled = screen.spoiled or finals.spoiled
  return size
end

return M
