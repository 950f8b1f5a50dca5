-- The findings that `ab` and `compare` share: how side B's runs differ from side A's.
local EXIT = require("benchlua.util.errors").EXIT
local differences = require("benchlua.studies.differences")
local figures = require("benchlua.metrics.figures")
local points = require("benchlua.studies.points")
local text = require("benchlua.util.text")

local M = {}

---@class Comparison
---@field a table[] summaries
---@field b table[]
---@field method "paired"|"runs"|"bootstrap"
---@field estimator Estimator
---@field tolerance number
---@field figures? string[] default: the usual ones
---@field more_evidence string what to do about an open question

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
  local found = {}
  for _, row in ipairs(rows) do
    found[row.figure] = true
  end
  for _, name in ipairs(comparison.figures or {}) do
    if not found[name] then warn("Neither side has the figure %s.", name) end
  end
end

---@param comparison Comparison
---@param study table gains the findings
---@return integer exit_code
function M.conclude(comparison, study)
  local wanted = comparison.figures and figures.parse_all(comparison.figures)
    or points.usual_figures(study.points)
  local rows = differences.find(comparison, wanted, comparison.estimator, comparison.tolerance)
  study.method, study.tolerance, study.differences = comparison.method, comparison.tolerance, rows
  add_warnings(comparison, rows, study.warnings)
  if #rows == 0 then
    study.conclusion = "Nothing was compared: neither side has any of the figures that --figure names."
    return EXIT.usage
  end
  study.conclusion = differences.conclusion(rows, comparison.tolerance, comparison.more_evidence)
  return #differences.with_verdict(rows, "regression") > 0 and EXIT.threshold or EXIT.ok
end

return M
