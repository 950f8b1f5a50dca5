-- Finds the highest value that a server passes and keeps up with, taking it that lower values pass
-- and higher ones fail. It holds no state: what is known and what to run next both follow from the
-- runs so far, so a caller may interleave several searches, or drop one at any point.
local evidence = require("benchlua.studies.evidence")
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local M = {}

local STEP = 4 -- by which a run is lengthened, and an open range widened
local MAX_WIDENINGS, MAX_NARROWINGS = 10, 4

---@class Range
---@field low number the first value to try
---@field high? number without it the range is open at both ends
---@field whole? boolean only whole numbers are tried
---@field precision number the gap to leave between the best value and a failing one, as a share
---@field repeats? integer seeds on which a value must pass
---@field max_length? number the most by which a run may be lengthened; default: 1
---@field first_step? number if `low` is a good guess: an open range widens by this, then its square, and so on

---@class CapacityTrial
---@field value number
---@field length number by how much to multiply the scenario's requests or duration
---@field round integer from 0; each round is to have a seed of its own
---@field confirms boolean

---@class CapacityRun: CapacityTrial
---@field summary table
---@field why? string it failed its thresholds, or the like
---@field [string] any the caller's own

---@class Standing: Judgement what the runs say of one value
---@field value number
---@field run CapacityRun the one that decided
---@field rounds integer runs like the last

---@class Capacity
---@field passed? Standing the highest value below every failure
---@field failed? Standing the lowest failure
---@field low? number the interval that holds the capacity
---@field high? number nil if nothing failed
---@field why table<CapacityRun, string> for each run whose value it shows to be beyond the capacity
---@field next? CapacityTrial nil when the search is over

---A value's later runs are longer, or confirm it, so they replace its earlier ones.
---@param range Range
---@param runs CapacityRun[]
---@return Standing[] in ascending order
---@return table<CapacityRun, string> why
local function standings_of(range, runs)
  local by_value, judge, why = {}, evidence.judge(range, runs), {}
  for _, run in ipairs(runs) do
    local before, standing = by_value[run.value], judge(run) --[[@as Standing]]
    local alike = before and before.run.length == run.length and before.run.confirms == run.confirms
    standing.value, standing.run, standing.rounds = run.value, run, alike and before.rounds + 1 or 1
    why[run] = standing.why
    if alike and before.why then standing = before end
    by_value[run.value] = standing
  end
  return lists.values(by_value, text.sorted_keys(by_value)), why
end

---@param range Range
---@param value number
---@return number with no more digits than the precision needs
local function rounded(range, value)
  local digits = math.max(3, math.ceil(-math.log10(range.precision / 4)) + 1)
  return assert(tonumber(("%." .. digits .. "g"):format(value)))
end

---The geometric middle, since precision is relative.
---@param range Range
---@param passed number
---@param failed number
---@return number? nil when the two are close enough
local function middle_of(range, passed, failed)
  if failed <= passed * (1 + range.precision) or range.whole and failed - passed <= 1 then return nil end
  if not range.whole then return rounded(range, math.sqrt(passed * failed)) end
  local middle = math.floor(math.sqrt(math.max(passed, 1) * failed) + 0.5)
  return math.max(passed + 1, math.min(failed - 1, middle))
end

---What a server served when it fell behind is near its capacity, so that saves most of the bisection.
---@param range Range
---@param passed Standing
---@param failed Standing
---@return number?
local function value_between(range, passed, failed)
  local middle, step = middle_of(range, passed.value, failed.value), 1 + 0.8 * range.precision
  if not (middle and failed.guess) or range.whole then return middle end
  local below = failed.guess / (1 + range.precision / 2)
  if below < passed.value / step then return middle end
  return rounded(range, math.min(math.max(below, passed.value * step), failed.value / step))
end

---HIGH is tried only once everything near it has passed: far beyond capacity a run drains slowly.
---@param range Range
---@param passed? Standing
---@param failed? Standing
---@param values integer how many have been tried
---@return number? value that no run has tried
local function new_value(range, passed, failed, values)
  if passed and failed then return value_between(range, passed, failed) end
  if not (passed or failed) then return range.low end
  if range.high then
    if not passed or passed.value >= range.high then return nil end
    return middle_of(range, passed.value, range.high) or range.high
  end
  local step = math.min(STEP, (range.first_step or STEP) ^ (2 ^ (values - 1)))
  if passed then
    local higher = range.first_step and rounded(range, passed.value * step) or passed.value * step
    return passed.value < range.low * STEP ^ MAX_WIDENINGS and higher or nil
  end
  local lower = assert(failed).value / step
  return lower >= (range.whole and 1 or 0)
      and lower > range.low / STEP ^ (MAX_NARROWINGS + 0.5)
      and rounded(range, lower)
    or nil
end

---@param range Range
---@param standing Standing
---@return CapacityTrial
local function longer(range, standing)
  local run = standing.run
  local length = math.min(run.length * STEP, range.max_length or 1)
  local round = run.confirms and (range.repeats or 1) or 0
  return { value = run.value, length = length, round = round, confirms = run.confirms }
end

---Short runs find the neighbourhood. Only the two values that make the answer are run for longer.
---@param range Range
---@param passed? Standing
---@param failed? Standing
---@param values integer how many have been tried
---@return CapacityTrial?
local function next_trial(range, passed, failed, values)
  local repeats = range.repeats or 1
  local length = math.max(passed and passed.run.length or 1, failed and failed.run.length or 1)
  if passed and passed.blind then return longer(range, passed) end
  if passed and passed.rounds < repeats then
    local run = passed.run
    return { value = run.value, length = run.length, round = run.round + 1, confirms = run.confirms }
  end
  local value = new_value(range, passed, failed, values)
  if value then return { value = value, length = length, round = 0, confirms = false } end
  if failed and not failed.sure then return longer(range, failed) end
  if not passed then return nil end
  if not passed.run.confirms then
    local trial = passed.sure and { value = passed.value, length = passed.run.length }
      or longer(range, passed)
    trial.round, trial.confirms = repeats, true
    return trial
  end
  return not passed.sure and longer(range, passed) or nil
end

---@param point StudyPoint one that counts
---@param name string what is searched
---@param seed integer of the first round
---@param length number of the search's shortest runs
---@return CapacityRun
function M.run_of(point, name, seed, length)
  return {
    value = point.params[name],
    length = (point.length or 1) / length,
    round = (point.seed or seed) - seed,
    confirms = point.confirms == true,
    summary = point.summary,
    why = point.why,
    point = point,
  }
end

---What the runs so far say, and which to make next.
---@param range Range
---@param runs CapacityRun[] in the order in which they were made
---@return Capacity
function M.read(range, runs)
  local standings, why = standings_of(range, runs)
  local passed, failed
  for _, standing in ipairs(standings) do
    failed = standing.why and standing or nil
    if failed then break end
    passed = standing
  end
  return {
    passed = passed,
    failed = failed,
    why = why,
    low = passed and (passed.low and rounded(range, passed.low) or passed.value),
    high = failed and (failed.high and rounded(range, failed.high) or failed.value),
    next = next_trial(range, passed, failed, #standings),
  }
end

---@param range Range
---@param run fun(trial: CapacityTrial): table, string? makes a run; gives its summary, and why it fails
---@return Capacity
function M.find(range, run)
  local runs, known = {}, M.read(range, {})
  while known.next do
    local made = known.next --[[@as CapacityRun]]
    made.summary, made.why = run(made)
    runs[#runs + 1] = made
    known = M.read(range, runs)
  end
  return known
end

return M
