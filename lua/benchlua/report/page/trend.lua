-- The charts of `trend`: each figure over the results, with a rule at each shift.
local digest = require("benchlua.report.digest")
local document = require("benchlua.report.page.document")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local many_digest = require("benchlua.report.many_digest")

local COLOURS = { regression = "red", improvement = "green", different = "orange" }

---@param study table
---@param figure string
---@return report.Chart
local function chart_of(study, figure)
  local names, dated, unit, series, rules = {}, {}, nil, {}, {}
  for i, run in ipairs(study.runs) do
    names[i] = run.started_at and run.started_at:sub(6, 10) or tostring(i)
    dated[names[i]], dated.twice = true, dated.twice or dated[names[i]] or not run.started_at
  end
  for number, line in ipairs(lists.where(study.lines, "figure", figure)) do
    local points = {}
    for i, entry in ipairs(line.values) do
      points[i] = { entry.run, entry.value, study.runs[entry.run].name }
    end
    local colour = document.colour(number)
    unit, series[number] =
      line.unit, { label = line.series, colour = colour, style = "points", joined = true, points = points }
  end
  for i, shift in ipairs(lists.where(study.shifts, "figure", figure)) do
    local label = ("%s: %s"):format(shift.run, format.change(shift.change))
    rules[i] = { x = shift.number, label = label, colour = COLOURS[shift.verdict] }
  end
  local x =
    { title = dated.twice and "Result, the oldest first" or "Date", min = 0.5, max = #study.runs + 0.5 }
  x.counted = dated.twice and json.array({}) or names
  return { title = digest.title(figure), x = x, y = { unit = unit }, series = series, rules = rules }
end

---@param page report.Document
---@param study table
return function(page, study)
  local charts = lists.map(lists.unique(lists.pluck(study.lines, "figure")), function(figure)
    return page:chart(chart_of(study, figure))
  end)
  page:section("Shifts", { page:card(nil, page:table(many_digest.shifts(study))) })
  page:section("Over time", charts)
end
