-- Judges thresholds on a run's summary.
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local syntax = require("benchlua.metrics.threshold_syntax")
local tidy = require("benchlua.metrics.numbers").tidy

local M = { parse_all = syntax.parse_all, check = syntax.check }

---@class ThresholdResult
---@field text string
---@field figure string
---@field unit string
---@field op string
---@field value? number
---@field limit? number
---@field baseline? number
---@field pass boolean
---@field note? string
---@field code? ThresholdCode
---@field settled? boolean of a run with bounds: the result is the same across them

---Why a threshold fails whatever its limit is.
---@alias ThresholdCode "no_samples"|"unsound"|"lost"|"overloaded"|"incomplete"|"no_baseline"

-- stylua: ignore
local COMPARE = {
  ["<"] = function(a, b) return a < b end,
  ["<="] = function(a, b) return a <= b end,
  [">"] = function(a, b) return a > b end,
  [">="] = function(a, b) return a >= b end,
  ["=="] = function(a, b) return a == b end,
}

local OF_PACE = { tpot = true, itl = true, user_tokens_per_s = true }

local shape = json.shape({ "text", "figure", "unit", "op", "value", "limit", "baseline", "pass", "note" })

---@param summary table
---@param figure Figure
---@return string those that rank as slowest in it
local function lost_requests(summary, figure)
  local requests = assert(figures.group(summary, figure)).requests
  local ranked = assert(figures.distribution(summary, figure)).ranked or {}
  local timed_out = requests.errors.timeout or 0
  local some_failed = requests.failed > timed_out and (ranked.lost or 0) > timed_out + requests.unsent
  return some_failed and "failed, timed-out and unsent requests" or "timed-out and unsent requests"
end

---@param summary table
---@param figure Figure
---@param value number?
---@param limit number?
---@return ThresholdCode?
---@return string? note
local function obstacle(summary, figure, value, limit)
  local unsound = figures.unsound(summary, figure)
  if not figures.group(summary, figure) then
    return "no_samples", "nothing was measured with " .. figure.selector
  end
  if unsound then return "unsound", "the figure is unsound. " .. unsound end
  if not value then return "no_samples", "the figure has no samples" end
  if value == math.huge then return "lost", "it falls among " .. lost_requests(summary, figure) end
  if summary.overloaded then return "overloaded", "the run was overloaded" end
  if not summary.complete then return "incomplete", "the run is incomplete" end
  if not limit then return "no_baseline", "the baseline lacks this figure" end
  return nil
end

---@param summary table
---@param figure Figure
---@return string?
local function caveat(summary, figure)
  local samples = figures.distribution(summary, figure)
  if not samples then return nil end
  if samples.ranked then return lost_requests(summary, figure) .. " rank as slowest" end
  return lists.contains(samples.thin, figure.stat) and "thin: " .. format.plural(samples.count, "sample")
    or nil
end

---@param threshold Threshold
---@param summary table
---@param baseline_figures table<string, number>
---@return ThresholdResult
local function judge(threshold, summary, baseline_figures)
  local figure = threshold.figure
  local value = figures.ranked(summary, figure)
  local baseline = threshold.factor and baseline_figures[figure.name]
  local limit = threshold.amount ---@type number?
  if threshold.factor then limit = baseline and tidy(threshold.factor * baseline + threshold.amount) end
  local code, why_not = obstacle(summary, figure, value, limit)
  return shape({
    text = threshold.text,
    figure = figure.name,
    unit = figure.unit,
    op = threshold.op,
    value = value ~= math.huge and code ~= "unsound" and value or nil,
    limit = limit,
    baseline = baseline,
    pass = not code and COMPARE[threshold.op](value, limit),
    note = why_not or caveat(summary, figure),
    code = code,
  })
end

---@param thresholds Threshold[]
---@param summary table
---@param baseline_figures? table<string, number> by figure name
---@return ThresholdResult[]
function M.judge(thresholds, summary, baseline_figures)
  local results = json.array({})
  for i, threshold in ipairs(thresholds) do
    results[i] = judge(threshold, summary, baseline_figures or {})
  end
  return results
end

---@param summary table with bounds
---@param result ThresholdResult
---@return boolean
local function is_settled(summary, result)
  if not result.limit or result.code == "lost" then return true end
  if result.code == "overloaded" and summary.bounds.overload_settled then return true end
  -- Frames that the client read late can pass for a reply without a pace, or for a buffered one.
  if result.code == "unsound" then return false end
  if result.code == "no_samples" then return not OF_PACE[assert(figures.parse(result.figure)).base] end
  local low, high = figures.bounds(summary, result.figure)
  local at_low, at_high = COMPARE[result.op](low, result.limit), COMPARE[result.op](high, result.limit)
  if result.op == "==" and low <= result.limit and result.limit <= high then return low == high end
  return at_low == at_high and (not at_low or summary.bounds.overload_settled)
end

---Tells each threshold of an INVALID run whether the client's noise could have changed its result.
---@param summary table with bounds
function M.settle(summary)
  for _, result in ipairs(summary.thresholds) do
    result.settled = is_settled(summary, result)
    local said = result.settled and "the client's noise cannot have changed this result"
      or "the client's noise may have changed this result"
    result.note = result.code and result.note or (result.note and result.note .. "; " or "") .. said
  end
end

return M
