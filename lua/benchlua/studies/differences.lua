-- Whether side B differs from side A, figure by figure. The unit of evidence is the run: requests
-- in one queue are correlated, so a test on them finds differences between identical servers.
local EXIT = require("benchlua.util.errors").EXIT
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local merit = require("benchlua.studies.merit")
local statistics = require("benchlua.metrics.statistics")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

local ALPHA = 0.05
-- Shares are often 0, which has no ratio, so they are compared in percentage points.
local MAX_SHARE_TOLERANCE = 0.01

---@class Difference
---@field figure string
---@field unit string
---@field better? "lower"|"higher"
---@field a? number
---@field b? number
---@field change? number B / A - 1; for a share, B - A
---@field low? number
---@field high? number
---@field p? number
---@field verdict "regression"|"improvement"|"different"|"same"|"unclear"
---@field note? string
---@field code? DifferenceCode

---What kept a row from the verdict that its numbers suggest. "noise_may_regress": it might be a regression
---without the client's noise. "needed": the user named this unsound figure, so the comparison cannot pass.
---@alias DifferenceCode "unsound"|"needed"|"noise"|"noise_may_regress"|"failed_more"

local shape = json.shape({
  "figure",
  "unit",
  "better",
  "a",
  "b",
  "change",
  "low",
  "high",
  "p",
  "verdict",
  "note",
  "code",
})

---The scale on which differences are taken: logarithms, so that they are ratios, except for shares.
---@param figure Figure
---@param value number?
---@return number? nil if the value has no place on it
function M.scaled(figure, value)
  local scaled = value and (figure.unit == "share" and value or value > 0 and math.log(value))
  return scaled and scaled < math.huge and scaled or nil
end

---@class Side
---@field values number[] scaled, of the runs that have one
---@field worst integer runs whose figure is null, unbounded, or a rate of 0
---@field absent integer runs whose figure is null
---@field runs integer
---@field centre? number
---@field unsound? string why the figure is, in some run
---@field below number how much lower the mean of the values can be without the client's noise
---@field above number

---@param summaries table[]
---@param figure Figure
---@return Side
local function read_side(summaries, figure)
  local side = { values = {}, worst = 0, absent = 0, runs = #summaries, below = 0, above = 0 }
  for _, summary in ipairs(summaries) do
    local value = figures.ranked(summary, figure)
    local scaled = M.scaled(figure, value)
    side.values[#side.values + 1] = scaled
    side.unsound = side.unsound or figures.unsound(summary, figure)
    if scaled then
      local low, high = figures.bounds(summary, figure)
      side.below = side.below + (scaled - (M.scaled(figure, low) or -math.huge)) / side.runs
      side.above = side.above + ((M.scaled(figure, high) or math.huge) - scaled) / side.runs
    end
    if not value then side.absent = side.absent + 1 end
    if not scaled and (not value or value == math.huge or figure.better == "higher") then
      side.worst = side.worst + 1
    end
  end
  if #side.values == side.runs then
    local mean = statistics.moments(side.values)
    side.centre = tidy(figure.unit == "share" and mean or math.exp(mean))
  end
  return side
end

---With no ratio to test, only one side's failing in most runs and the other's in none is a result.
---@param row Difference
---@param a Side
---@param b Side
local function judge_without_ratio(row, a, b)
  if a.worst + b.worst == 0 then
    row.note = "a value of 0 or less has no ratio"
    return
  end
  row.note = ("no finite value in %d of %s of A and %d of %d of B (failed, timed-out or unsent requests, or no samples)"):format(
    a.worst,
    format.plural(a.runs, "run"),
    b.worst,
    b.runs
  )
  if not row.better then return end
  if a.worst == 0 and b.worst > b.runs / 2 then row.verdict = "regression" end
  if b.worst == 0 and a.worst > a.runs / 2 then row.verdict = "improvement" end
end

---@param row Difference
---@param low number the ends of an interval, on the scale of differences
---@param high number
---@return number low as a change
---@return number high
local function as_change(row, low, high)
  if row.unit == "share" then return low, high end
  return math.exp(low) - 1, math.exp(high) - 1
end

---@param row Difference
---@param tolerance number
---@param scaled_low number
---@param scaled_high number
---@return string
local function verdict_of(row, tolerance, scaled_low, scaled_high)
  if row.unit == "share" then tolerance = math.min(tolerance, MAX_SHARE_TOLERANCE) end
  local low, high = as_change(row, scaled_low, scaled_high)
  low, high = tidy(low) or low, tidy(high) or high
  local higher, lower = low > tolerance, high < -tolerance
  if (higher or lower) and row.better then
    return higher == (row.better == "lower") and "regression" or "improvement"
  end
  if low >= -tolerance and high <= tolerance then return "same" end
  return (low > 0 or high < 0) and "different" or "unclear"
end

---The interval is widened by what the client's noise can have done, so a verdict holds across the bounds.
---@param row Difference
---@param interval Interval
---@param noise { down: number, up: number } how far it can have moved the difference
---@param tolerance number
local function judge(row, interval, noise, tolerance)
  local low, high = interval.low - noise.down, interval.high + noise.up
  row.p, row.verdict = tidy(interval.p), verdict_of(row, tolerance, low, high)
  low, high = as_change(row, low, high)
  row.low, row.high = low > -math.huge and tidy(low) or nil, high < math.huge and tidy(high) or nil
  local worst = row.better == "higher" and -noise.down or noise.up
  if row.verdict == "regression" then return end
  if verdict_of(row, tolerance, interval.low + worst, interval.high + worst) == "regression" then
    row.code, row.note = "noise_may_regress", "the client's noise may hide a regression"
  elseif row.verdict ~= verdict_of(row, tolerance, interval.low, interval.high) then
    row.code, row.note = "noise", "the client's noise leaves this open"
  end
end

---What is left of a server that refuses more is less work, and so no sign of speed.
---@param rows Difference[]
---@param sides { a: table[], b: table[] }
local function discount_refusals(rows, sides)
  local share_a, share_b = merit.failed_share(sides.a), merit.failed_share(sides.b)
  if share_b < share_a + merit.ERROR_MARGIN then return end
  for _, row in ipairs(lists.where(rows, "verdict", "improvement")) do
    row.verdict, row.code = "different", "failed_more"
    row.note = ("no improvement, as B failed %s of its requests and A %s"):format(
      format.share(share_b),
      format.share(share_a)
    )
  end
end

---@alias Estimator fun(a: number[], b: number[], figure: Figure): Estimate?, string?

---@param sides { a: table[], b: table[], figures: string[]? } each side's summaries; what the user named
---@param wanted Figure[]
---@param estimator Estimator the difference of the scaled values, or why there is none
---@param tolerance number
---@return Difference[] without the figures that neither side has
function M.find(sides, wanted, estimator, tolerance)
  local rows, tested, estimates = json.array({}), {}, {}
  for _, figure in ipairs(wanted) do
    local a, b = read_side(sides.a, figure), read_side(sides.b, figure)
    local row =
      shape({ figure = figure.name, unit = figure.unit, better = figure.better, verdict = "unclear" })
    row.a, row.b = not a.unsound and a.centre or nil, not b.unsound and b.centre or nil
    if a.unsound or b.unsound then
      row.code = sides.figures and "needed" or "unsound"
      row.note = ("unsound for %s. %s"):format(
        not a.unsound and "B" or b.unsound and "A and B" or "A",
        a.unsound or b.unsound
      )
    elseif a.centre and b.centre then
      row.change = tidy(figure.unit == "share" and row.b - row.a or row.b / row.a - 1)
      local estimate, why = estimator(a.values, b.values, figure)
      tested[#tested + 1] = estimate and { row = row, down = b.below + a.above, up = b.above + a.below }
      estimates[#estimates + 1], row.note = estimate, why
    else
      judge_without_ratio(row, a, b)
    end
    if row.code or a.absent + b.absent < a.runs + b.runs then rows[#rows + 1] = row end
  end
  for i, interval in ipairs(statistics.holm(estimates, ALPHA)) do
    judge(tested[i].row, interval, tested[i], tolerance)
  end
  discount_refusals(rows, sides)
  return rows
end

---@param rows Difference[]
---@param ... DifferenceCode
---@return Difference[]
function M.with_code(rows, ...)
  local codes = lists.set({ ... })
  return lists.map(rows, function(row)
    return codes[row.code] and row
  end)
end

---@param rows Difference[]
---@return integer
function M.exit_code(rows)
  if lists.where(rows, "verdict", "regression")[1] or M.with_code(rows, "needed")[1] then
    return EXIT.threshold
  end
  return M.with_code(rows, "noise_may_regress")[1] and EXIT.invalid or EXIT.ok
end

return M
