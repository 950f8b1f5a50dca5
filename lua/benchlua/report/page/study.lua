-- The page of a sweep, a search or a repeated run.
local curves = require("benchlua.report.page.curves")
local digest = require("benchlua.report.digest")
local document = require("benchlua.report.page.document")
local figures = require("benchlua.metrics.figures")
local reproduce = require("benchlua.report.page.reproduce")
local study_digest = require("benchlua.report.study_digest")

local KEY = "Filled: passed. Hollow: failed or overloaded. Red cross: INVALID. "
  .. "The frontier joins the valid runs that no other beats on both figures."

---The first of the figures that some run has.
---@param study table
---@param names string[]
---@return string
local function first_measured(study, names)
  for _, name in ipairs(names) do
    for _, point in ipairs(study.points) do
      if (figures.parse(name) and figures.value(point.summary, name) or 0) > 0 then return name end
    end
  end
  return names[#names]
end

---The latency that a threshold names, else the usual one.
---@param study table
---@return string
local function main_latency(study)
  local names, due = {}, ""
  for _, threshold in ipairs(study.points[1].summary.thresholds or {}) do
    names[#names + 1] = threshold.unit == "ms" and threshold.figure or nil
  end
  for _, point in ipairs(study.points) do
    due = digest.waited(point.summary) and "_due" or due
  end
  names[#names + 1], names[#names + 2] = "ttft" .. due .. ".p99", "e2el" .. due .. ".p99"
  return first_measured(study, names)
end

---@param page report.Document
---@param study table
---@param run table?
---@param axes { x: string?, y: string? }
local function curves_section(page, study, run, axes)
  local throughput, latency =
    first_measured(study, { "output_tokens_per_s", "requests_per_s" }), main_latency(study)
  local main = curves.chart(study, run, axes.x or throughput, axes.y or latency)
  local per_user = curves.chart(study, run, "output_tokens_per_s", "user_tokens_per_s.p50")
  main.tall, main.note = true, KEY .. (study.best and " The diamond is the answer." or "")
  per_user.tall, per_user.title = true, "Tokens/s per user against total tokens/s"
  per_user.x.title = "Output tokens/s of all users"
  per_user.note = "More load buys throughput with each user's speed. Up and to the right is better."
  page:term("user_tokens_per_s")
  local cards, along = { page:chart(main), page:chart(per_user) }, curves.along(study)
  for _, name in ipairs(along and { throughput, latency } or {}) do
    cards[table.maxn(cards) + 1] = page:chart(curves.chart(study, run, along --[[@as string]], name))
  end
  page:section("Curves", cards)
end

---@param study table
---@param run table? the first run's run.json
---@param axes { x: string?, y: string? }
---@return string html
return function(study, run, axes)
  local page, facts = document.new(), {}
  if #study.points > 0 then curves_section(page, study, run, axes) end
  page:section("Runs", {
    page:card(nil, page:table(study_digest.points(study))),
    page:card(nil, page:table(study_digest.failures(study))),
    page:card("Spread between repeats", page:table(study_digest.spread(study))),
  })
  if run then
    reproduce.section(page, run, false)
    facts = digest.facts({ targets = study.points[1].summary.targets }, run)
  end
  facts[#facts + 1] = { "Runs", tostring(#study.points) }
  return page:render({
    kind = study.kind,
    name = study.name or study.kind,
    mock = study.mock,
    facts = facts,
    top = { page:verdict(study_digest.status(study)), page:warnings(study.warnings) },
    version = run and (run.versions or {}).benchlua,
  })
end
