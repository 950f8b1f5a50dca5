-- The page of `ab` and `compare`.
local digest = require("benchlua.report.digest")
local distributions = require("benchlua.report.page.distributions")
local document = require("benchlua.report.page.document")
local format = require("benchlua.metrics.format")
local reproduce = require("benchlua.report.page.reproduce")
local study_digest = require("benchlua.report.study_digest")

local COLOURS = { bad = "red", good = "green", warn = "orange", plain = "grey" }
local METHODS = {
  paired = "Intervals come from paired runs: the unit is the run, as requests in one queue are not independent.",
  runs = "Intervals come from the spread between runs, as requests in one queue are not independent.",
  bootstrap = "Intervals come from a block bootstrap within each run.",
}

---@param study table
---@return report.Chart
local function intervals_chart(study)
  local tolerance = study.tolerance or 0
  local labels, series, reach = {}, {}, math.max(tolerance, 0.01)
  for _, difference in ipairs(study.differences or {}) do
    if difference.change then
      local row, colour, title =
        #labels, COLOURS[study_digest.tone(difference)], digest.title(difference.figure)
      local low, high = difference.low or difference.change, difference.high or difference.change
      labels[row + 1] = title
      reach = math.max(reach, math.abs(difference.change), math.min(math.max(-low, high), 2))
      local ends = { { low, row, title .. ", from" }, { high, row, title .. ", to" } }
      series[#series + 1] = { colour = colour, style = "bars", width = 3, points = ends }
      series[#series + 1] =
        { colour = colour, style = "points", points = { { difference.change, row, title } } }
    end
  end
  return {
    title = "B against A, with 95% intervals",
    note = ("A regression needs its whole interval beyond the tolerance of %s. %s"):format(
      format.share(tolerance),
      METHODS[study.method] or ""
    ),
    wide = true,
    tall = #labels > 6,
    x = { unit = "change", min = math.max(-reach * 1.15, -1), max = reach * 1.15 },
    y = { labels = labels, min = -0.6, max = #labels - 0.4 },
    series = series,
    rules = {
      { x = -tolerance, label = format.change(-tolerance), colour = "grey" },
      { x = 0, colour = "ink" },
      { x = tolerance, label = format.change(tolerance), colour = "grey" },
    },
  }
end

---@param study table
---@param run table? the first run's run.json
---@param sides { a: report.Collector, b: report.Collector } each side's runs, pooled
---@return string html
return function(study, run, sides)
  local page, charts = document.new(), {}
  page:section("Differences", {
    page:chart(intervals_chart(study)),
    page:card(nil, page:table(study_digest.differences(study))),
  })
  for _, name in ipairs(distributions.NAMES) do
    local samples = {
      { label = "A", colour = "blue", histogram = sides.a.latency[name] },
      { label = "B", colour = "orange", histogram = sides.b.latency[name] },
    }
    charts[#charts + 1] = page:chart(distributions.histogram(name, samples))
    charts[#charts + 1] = page:chart(distributions.percentiles(name, samples))
  end
  page:section("Distributions", charts)
  page:section("Runs", { page:card(nil, page:table(study_digest.points(study))) })
  if run then reproduce.section(page, run, false) end
  return page:render({
    kind = "comparison",
    name = study.name or study.kind,
    mock = study.mock,
    facts = {
      { "A", study.sides.a.label },
      { "B", study.sides.b.label },
      { "Runs", tostring(#study.points) },
    },
    top = { page:verdict(study_digest.status(study)), page:warnings(study.warnings) },
    version = run and (run.versions or {}).benchlua,
  })
end
