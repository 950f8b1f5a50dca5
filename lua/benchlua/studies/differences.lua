-- Whether side B differs from side A, figure by figure. The unit of evidence is the run: requests
-- in one queue are correlated, so a test on them finds differences between identical servers.
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local statistics = require("benchlua.studies.statistics")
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

local shape =
  json.shape({ "figure", "unit", "better", "a", "b", "change", "low", "high", "p", "verdict", "note" })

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

---@param summaries table[]
---@param figure Figure
---@return Side
local function read_side(summaries, figure)
  local side = { values = {}, worst = 0, absent = 0, runs = #summaries }
  for _, summary in ipairs(summaries) do
    local value = figures.ranked(summary, figure)
    local scaled = M.scaled(figure, value)
    side.values[#side.values + 1] = scaled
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
  row.note = ("no finite value in %d of %s of A and %d of %d of B (timeouts, unsent requests or no samples)"):format(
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
---@param tolerance number
---@return string
local function verdict_of(row, tolerance)
  if row.unit == "share" then tolerance = math.min(tolerance, MAX_SHARE_TOLERANCE) end
  local higher, lower = row.low > tolerance, row.high < -tolerance
  if (higher or lower) and row.better then
    return higher == (row.better == "lower") and "regression" or "improvement"
  end
  if row.low >= -tolerance and row.high <= tolerance then return "same" end
  return (row.low > 0 or row.high < 0) and "different" or "unclear"
end

---@alias Estimator fun(a: number[], b: number[], figure: Figure): Estimate?, string?

---@param sides { a: table[], b: table[] } each side's summaries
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
    row.a, row.b = a.centre, b.centre
    if a.centre and b.centre then
      row.change = tidy(figure.unit == "share" and row.b - row.a or row.b / row.a - 1)
      local estimate, why = estimator(a.values, b.values, figure)
      tested[#tested + 1], estimates[#estimates + 1], row.note = estimate and row, estimate, why
    else
      judge_without_ratio(row, a, b)
    end
    if a.absent + b.absent < a.runs + b.runs then rows[#rows + 1] = row end
  end
  for i, interval in ipairs(statistics.holm(estimates, ALPHA)) do
    local row = tested[i]
    row.low = tidy(row.unit == "share" and interval.low or math.exp(interval.low) - 1)
    row.high = tidy(row.unit == "share" and interval.high or math.exp(math.min(interval.high, 700)) - 1)
    row.p, row.verdict = tidy(interval.p), verdict_of(row, tolerance)
  end
  return rows
end

---@param rows Difference[]
---@param verdict string
---@return Difference[]
function M.with_verdict(rows, verdict)
  local found = {}
  for _, row in ipairs(rows) do
    if row.verdict == verdict then found[#found + 1] = row end
  end
  return found
end

---@param rows Difference[]
---@return string
local function listed(rows)
  local names = {}
  for i, row in ipairs(rows) do
    names[i] = row.figure .. (row.change and " " .. format.change(row.change) or "")
  end
  return table.concat(names, ", ")
end

---@param rows Difference[]
---@param tolerance number
---@param more_evidence string what to do about an open question
---@return string
function M.conclusion(rows, tolerance, more_evidence)
  local worse, better = M.with_verdict(rows, "regression"), M.with_verdict(rows, "improvement")
  local margin, open = format.share(tolerance), {}
  for _, row in ipairs(rows) do
    if row.verdict == "unclear" or row.verdict == "different" then open[#open + 1] = row end
  end
  local gains = #better > 0 and (" B is better by more than %s on %s."):format(margin, listed(better)) or ""
  if #worse > 0 then
    return ("Regression: B is worse than A by more than %s on %s.%s"):format(margin, listed(worse), gains)
  elseif #open > 0 then
    return ("No regression is proven.%s Not settled at a tolerance of %s: %s; %s."):format(
      gains,
      margin,
      listed(open),
      more_evidence
    )
  end
  return "No regression."
    .. (#better > 0 and gains or (" B is within %s of A on every figure."):format(margin))
end

return M
