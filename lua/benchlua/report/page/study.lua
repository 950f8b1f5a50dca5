-- The page of a sweep, a search, a plan, a repeated run, a trend or many results.
local curves = require("benchlua.report.page.curves")
local digest = require("benchlua.report.digest")
local document = require("benchlua.report.page.document")
local figures = require("benchlua.metrics.figures")
local h = require("benchlua.report.markup").element
local lists = require("benchlua.util.lists")
local many_digest = require("benchlua.report.many_digest")
local plan_page = require("benchlua.report.page.plan")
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
  local thresholds, due = lists.where(study.points[1].summary.thresholds, "unit", "ms"), ""
  for _, point in ipairs(study.points) do
    due = digest.waited(point.summary) and "_due" or due
  end
  local first = digest.first_wait({ study.points[1].summary }, due)
  local usual = { first .. ".p99", "e2el" .. due .. ".p99" }
  return first_measured(study, lists.append(lists.pluck(thresholds, "figure"), usual))
end

---@param page report.Document
---@param study table
---@param run table?
---@param axes { x: string?, y: string? }
local function curves_section(page, study, run, axes)
  local throughput, latency =
    first_measured(study, { "output_tokens_per_s", "requests_per_s" }), main_latency(study)
  local main = curves.chart(study, run, axes.x or throughput, axes.y or latency)
  main.tall, main.note = true, KEY .. ((study.best or study.plans) and " The diamond is the answer." or "")
  if study.plans then
    main.wide = true
    return page:section("Curves", { page:chart(main) })
  end
  local per_user = curves.chart(study, run, "output_tokens_per_s", "user_tokens_per_s.p50")
  per_user.tall, per_user.title = true, "Tokens/s per user against total tokens/s"
  per_user.x.title = "Output tokens/s of all users"
  per_user.note = "More load buys throughput with each user's speed. Up and to the right is better."
  if throughput == "output_tokens_per_s" then page:term("user_tokens_per_s") end
  local per_gpu = curves.chart(study, run, "user_tokens_per_s.p50", "output_tokens_per_s_per_gpu")
  per_gpu.tall, per_gpu.wide, per_gpu.title =
    true, true, "Tokens/s for each GPU against tokens/s for each user"
  per_gpu.note = per_user.note
  local cards, along = { page:chart(per_gpu), page:chart(main), page:chart(per_user) }, curves.along(study)
  for _, name in ipairs(along and { throughput, latency } or {}) do
    cards[table.maxn(cards) + 1] = page:chart(curves.chart(study, run, along --[[@as string]], name))
  end
  page:section("Curves", cards)
end

---@param page report.Document
---@param study table
local function changes_section(page, study)
  local note = ("Worse and better: the whole 95%% interval lies beyond %g%%. Same: it lies within that. ?: the evidence cannot tell."):format(
    100 * study.tolerance
  )
  page:section("Against the first", {
    page:card("Each against " .. study.points[1].params.source, page:table(many_digest.changes(study)), note),
    page:card("What this cannot show", page:bullets(many_digest.limits(study))),
  })
end

---@param page report.Document
---@param study table
---@return report.Content? the last lines of each server that failed
local function server_logs(page, study)
  local cards, shown = {}, { [""] = true }
  for i, point in ipairs(study.points) do
    local log = table.concat((point.summary.server_failure or {}).log or {}, "\n")
    cards[#cards + 1], shown[log] =
      not shown[log] and page:card(("The server's log in run %d"):format(i), h("pre", log)) or nil, true
  end
  return cards[1] and cards
end

---@param study table
---@param run table? the first run's run.json
---@param axes { x: string?, y: string? }
---@return string html
return function(study, run, axes)
  local page, facts = document.new(), {}
  if study.plans then plan_page.sections(page, study) end
  if study.comparisons then changes_section(page, study) end
  if study.lines then
    require("benchlua.report.page.trend")(page, study)
  elseif #study.points > 0 then
    curves_section(page, study, run, axes)
  end
  page:section("Runs", {
    page:card(nil, page:table(study_digest.points(study))),
    page:card(nil, page:table(study_digest.failures(study))),
    not study.plans and server_logs(page, study) or nil,
    page:card("Spread between repeats", page:table(study_digest.spread(study))),
  })
  if run and not study.tolerance then
    reproduce.section(page, run, false)
    facts = digest.facts({ targets = study.points[1].summary.targets }, run)
  end
  local urls = study_digest.urls(study)
  for _, fact in ipairs(urls and facts or {}) do
    if fact[1] == "Target" then
      fact[1], fact[2] = "Targets", urls
    end
  end
  facts[#facts + 1] = { "Runs", tostring(#study.points) }
  return page:render({
    kind = study.kind,
    name = study.name or study.kind,
    mock = study.mock,
    facts = facts,
    top = {
      page:verdict(study_digest.status(study)),
      study.plans and plan_page.tiles(study),
      page:warnings(study.warnings),
    },
    version = run and (run.versions or {}).benchlua,
  })
end
