-- How much each figure varies between the repeats of a point.
local figures = require("benchlua.metrics.figures")
local json = require("benchlua.util.json")
local points = require("benchlua.studies.points")
local statistics = require("benchlua.metrics.statistics")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

local ALPHA = 0.05

---@class Spread
---@field figure string
---@field unit string
---@field params table<string, any>
---@field runs integer
---@field mean? number this and the rest are absent unless every run has a finite, sound and precise value
---@field low? number the 95% interval of the mean
---@field high? number
---@field min? number
---@field max? number

local shape = json.shape({ "figure", "unit", "params", "runs", "mean", "low", "high", "min", "max" })

---@param setting Setting
---@param figure Figure
---@return Spread? nil if no run has the figure
function M.of_figure(setting, figure)
  local values, min, max, doubtful = {}, math.huge, -math.huge, false
  for _, point in ipairs(setting) do
    local sound = not figures.unsound(point.summary, figure) and figures.is_precise(point.summary, figure)
    local value = figures.ranked(point.summary, figure)
    doubtful = doubtful or not sound
    values[#values + 1], min, max = value, math.min(min, value or min), math.max(max, value or max)
  end
  if #values == 0 then return nil end
  local spread = shape({ figure = figure.name, unit = figure.unit, params = setting.params, runs = #setting })
  if doubtful or #values < #setting or max == math.huge then return spread end
  local mean = statistics.mean(values)
  spread.mean, spread.min, spread.max = tidy(mean.value), min, max
  if #values > 1 then
    local margin = mean.standard_error * statistics.t_critical(ALPHA, mean.freedom)
    spread.low = tidy(math.max(mean.value - margin, figure.better and 0 or -math.huge))
    spread.high = tidy(math.min(mean.value + margin, figure.unit == "share" and 1 or math.huge))
  end
  return spread
end

---@param study table
---@return Spread[] from the runs that count
function M.of_study(study)
  local rows, wanted = json.array({}), points.usual_figures(study.points)
  for _, setting in ipairs(points.settings(study.points, study.over)) do
    for _, figure in ipairs(wanted) do
      rows[#rows + 1] = M.of_figure(setting, figure)
    end
  end
  return rows
end

return M
