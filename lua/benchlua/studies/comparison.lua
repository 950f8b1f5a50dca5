-- The findings that `ab` and `compare` share: how side B's runs differ from side A's.
local EXIT = require("benchlua.util.errors").EXIT
local differences = require("benchlua.studies.differences")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local merit = require("benchlua.studies.merit")
local points = require("benchlua.studies.points")
local reasons = require("benchlua.studies.reasons")
local text = require("benchlua.util.text")

local M = {}

---@class Comparison
---@field a table[] summaries
---@field b table[]
---@field method? "paired"|"runs"|"bootstrap"
---@field estimator Estimator
---@field tolerance number
---@field figures? string[] default: the usual ones
---@field more_evidence? string what to do about an open question

---@param summaries table[]
---@return string models
---@return integer overloaded runs
local function survey(summaries)
  local models, overloaded = {}, 0
  for _, summary in ipairs(summaries) do
    overloaded = overloaded + (summary.overloaded and 1 or 0)
    for _, target in pairs(summary.targets or {}) do
      if target.model then models[target.model] = true end
    end
  end
  return table.concat(text.sorted_keys(models), ", "), overloaded
end

---@param comparison Comparison
---@param rows Difference[]
---@param warnings string[] added to
local function add_warnings(comparison, rows, warnings)
  local function warn(message, ...)
    warnings[#warnings + 1] = message:format(...)
  end
  local models_a, overloaded_a = survey(comparison.a)
  local models_b, overloaded_b = survey(comparison.b)
  if models_a ~= models_b then warn("The models differ: A has %s, and B has %s.", models_a, models_b) end
  if comparison.a[1].mock ~= comparison.b[1].mock then
    warn("One side is the mock, and the other is real.")
  end
  if overloaded_a + overloaded_b > 0 then
    warn(
      "%d of A's runs and %d of B's were overloaded, so their latencies depend on how long the runs were.",
      overloaded_a,
      overloaded_b
    )
  end
  local found = lists.set(lists.pluck(rows, "figure"))
  for _, name in ipairs(comparison.figures or {}) do
    if not found[name] then warn("Neither side has the figure %s.", name) end
  end
end

---@param rows Difference[]
---@return string
function M.listed(rows)
  local names = {}
  for i, row in ipairs(rows) do
    names[i] = row.figure .. (row.change and " " .. format.change(row.change) or "")
  end
  return table.concat(names, ", ")
end

---@param comparison Comparison
---@param better Difference[]
---@return string sentence that starts with a space; empty if there is none
local function gains_of(comparison, better)
  if #better == 0 then return "" end
  local missed = merit.missed_slo(comparison.b)
  if missed then return (" B gains on %s, but %s."):format(M.listed(better), missed) end
  return (" B is better by more than %s on %s."):format(format.share(comparison.tolerance), M.listed(better))
end

---@param comparison Comparison
---@param rows Difference[]
---@return string
local function conclusion(comparison, rows)
  local worse, hidden =
    lists.where(rows, "verdict", "regression"), differences.with_code(rows, "noise_may_regress")
  local unsound, refused =
    differences.with_code(rows, "unsound", "needed"), differences.with_code(rows, "failed_more")
  local margin, open = format.share(comparison.tolerance), {}
  for _, row in ipairs(rows) do
    local undecided = row.verdict == "unclear" or row.verdict == "different"
    if undecided and (row.code or "noise") == "noise" then open[#open + 1] = row end
  end
  local rest = gains_of(comparison, lists.where(rows, "verdict", "improvement"))
    .. (refused[1] and (" B failed more requests than A, so %s is no gain."):format(M.listed(refused)) or "")
    .. (unsound[1] and (" Not compared, as unsound: %s."):format(M.listed(unsound)) or "")
  if worse[1] then
    return ("Regression: B is worse than A by more than %s on %s.%s"):format(margin, M.listed(worse), rest)
  elseif hidden[1] then
    local sentence =
      "No verdict: the client's noise may hide a regression in %s. Run the client on cores of its own.%s"
    return sentence:format(M.listed(hidden), rest)
  elseif open[1] then
    local sentence = "No regression is proven.%s Not settled at a tolerance of %s: %s; %s."
    return sentence:format(rest, margin, M.listed(open), comparison.more_evidence)
  elseif unsound[1] or refused[1] then
    return "No regression is proven." .. rest
  end
  return "No regression." .. (rest ~= "" and rest or (" B is within %s of A on every figure."):format(margin))
end

---@param comparison Comparison
---@param list StudyPoint[]
---@return Difference[]
function M.differences(comparison, list)
  local wanted = comparison.figures and figures.parse_all(comparison.figures) or points.usual_figures(list)
  return differences.find(comparison, wanted, comparison.estimator, comparison.tolerance)
end

---@param comparison Comparison
---@param study table gains the findings
---@return integer exit_code
function M.conclude(comparison, study)
  local rows = M.differences(comparison, study.points)
  study.method, study.tolerance, study.differences = comparison.method, comparison.tolerance, rows
  study.why = json.array({ reasons.changes(comparison.a, comparison.b, "B") })
  add_warnings(comparison, rows, study.warnings)
  if #rows == 0 then
    study.conclusion = "Nothing was compared: neither side has any of the figures that --figure names."
    return EXIT.usage
  end
  study.conclusion = conclusion(comparison, rows)
  return differences.exit_code(rows)
end

return M
