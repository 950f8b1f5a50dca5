-- The page of one run.
local digest = require("benchlua.report.digest")
local digest_tables = require("benchlua.report.digest_tables")
local distributions = require("benchlua.report.page.distributions")
local document = require("benchlua.report.page.document")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local markup = require("benchlua.report.markup")
local over_time = require("benchlua.report.page.over_time")
local reproduce = require("benchlua.report.page.reproduce")
local soundness = require("benchlua.metrics.soundness")
local text = require("benchlua.util.text")
local why = require("benchlua.report.page.why")

local h, flagged = markup.element, distributions.flagged

local MAX_TAG_KEYS = 12
local MAX_TILES_A_ROW = 6
local TOKEN_SOURCES = {
  server = "Tokens are counted by the server.",
  tokenizer = "Tokens are counted by the tokenizer, as the server gave no counts.",
  estimate = "Token counts are estimates: the server gave none, and there was no tokenizer.",
  mixed = "The server counted the tokens of only some replies; benchlua counted or estimated the rest.",
}

---@param page report.Document
---@param cards report.Content[]
---@param charts report.Chart[]
---@return report.Content[] cards
local function with_charts(page, cards, charts)
  for _, chart in ipairs(charts) do
    cards[table.maxn(cards) + 1] = page:chart(chart)
  end
  return cards
end

---@param page report.Document
---@param summary table
---@return report.Content
local function opening(page, summary)
  local tiles = {}
  for i, entry in ipairs(digest.headline(summary)) do
    tiles[i] = h("div.card.tile", {
      h("p.label", page:term(entry.name)),
      h("p.value", page:cell(digest.cell(summary, entry.name, true))),
      h("small", entry.note),
    })
  end
  local columns = #tiles > MAX_TILES_A_ROW and math.ceil(#tiles / 2) or MAX_TILES_A_ROW
  return {
    page:verdict(digest.status(summary), page:table(digest_tables.thresholds(summary))),
    h("div.tiles", { style = "--columns: " .. columns, tiles }),
    page:warnings(summary.warnings),
  }
end

---@param page report.Document
---@param summary table
---@param collector report.Collector
local function latency_section(page, summary, collector)
  local times, charts = {}, {}
  for _, distribution in ipairs(figures.DISTRIBUTIONS) do
    times[#times + 1] = distribution.unit == "ms" and not distribution.quantity and distribution.name or nil
  end
  for _, name in ipairs(distributions.NAMES) do
    local samples, rules = { { colour = "blue", histogram = collector.latency[name] } }, {}
    for _, percentile in ipairs({ "p50", "p99" }) do
      local value = figures.value(summary, name .. "." .. percentile)
      rules[#rules + 1] = value
        and { x = value, label = percentile .. " " .. format.figure(value, "ms"), colour = "soft" }
    end
    charts[#charts + 1] = flagged(distributions.histogram(name, samples, rules), summary, name)
    charts[#charts + 1] = flagged(distributions.percentiles(name, samples), summary, name)
  end
  local per_chunk = summary.tokens.per_chunk or 1
  local note = "Measured requests that succeeded."
    .. (
      per_chunk > 1.1 and (" ITL is per chunk, of %s tokens on average."):format(format.number(per_chunk))
      or ""
    )
  local lost = ((summary.metrics.e2el_ms or {}).ranked or {}).lost
  if lost then
    note = ("%s Thresholds also count %s that timed out or went unsent, as slowest."):format(note, lost)
  end
  if soundness.marked(summary)[1] then note = note .. " Figures that are struck through are unsound." end
  local cards = { page:card(nil, page:table(digest_tables.distributions(summary, times)), note) }
  page:section("Latency", with_charts(page, cards, charts))
end

---@param collector report.Collector
---@return report.Chart
local function prompt_length_chart(collector)
  local groups, series = {}, {}
  for _, request in ipairs(collector.sample) do
    if request.measured and request.outcome == "ok" and request.ttft_ms and request.input_tokens then
      local cached = (request.cached_tokens or 0) * 2 > request.input_tokens
      local label = (request.workload or "requests") .. (cached and ", mostly cached" or "")
      groups[label] = groups[label] or {}
      table.insert(
        groups[label],
        { request.input_tokens, request.ttft_ms, "request " .. tostring(request.index) }
      )
    end
  end
  for i, label in ipairs(text.sorted_keys(groups)) do
    series[i] = { label = label, colour = document.colour(i), style = "dots", points = groups[label] }
  end
  return {
    title = "TTFT against prompt length",
    note = "Each dot is a measured request." .. over_time.sample_note(collector),
    wide = true,
    x = { title = "input tokens" },
    y = { unit = "ms" },
    series = series,
  }
end

---@param page report.Document
---@param summary table
---@param collector report.Collector
---@param x report.Axis
local function requests_section(page, summary, collector, x)
  local has_tokens = summary.tokens.input + summary.tokens.output > 0
  local tokens = digest_tables.distributions(
    summary,
    has_tokens and { "input_tokens", "output_tokens", "user_tokens_per_s" } or {}
  )
  local amounts =
    digest_tables.distributions(summary, { "rtf", unpack(text.sorted_keys(summary.quantities or {})) })
  page:section("Requests", {
    page:chart(over_time.timeline(collector, x)),
    page:chart(prompt_length_chart(collector)),
    page:card(nil, page:table(tokens), TOKEN_SOURCES[summary.tokens.source]),
    page:card(nil, page:table(amounts), "For each request."),
  })
end

---@param page report.Document
---@param summary table
local function tags_section(page, summary)
  local cards = {}
  for i, key in ipairs(text.sorted_keys(summary.by_tag or {})) do
    if i > MAX_TAG_KEYS then break end
    local rows, left_out = digest_tables.by_tag(summary, key)
    cards[#cards + 1] =
      page:card(nil, page:table(rows), left_out > 0 and ("summary.json has %d more."):format(left_out))
  end
  page:section("By tag", cards)
end

---A server of speech or images may count tokens of its own, which say nothing to that run's reader.
---@param summary table
---@param group string
---@param name string
---@return boolean
local function is_shown(summary, group, name)
  local tokenless = next(summary.quantities or {}) and summary.tokens.input + summary.tokens.output == 0
  return not (tokenless and group == "server" and (name:find("token") or name == "cache_hit_rate"))
end

---The figures that were scraped (`server`) or recorded by the scenario (`custom`).
---@param page report.Document
---@param title string
---@param summary table
---@param group "server"|"custom"
---@param charts report.Chart[]
local function gauges_section(page, title, summary, group, charts)
  local names, shown = {}, {}
  for name in pairs(summary[group] or {}) do
    shown[name] = is_shown(summary, group, name) or nil
  end
  for _, name in ipairs(text.sorted_keys(shown)) do
    local by_source = {}
    for _, source in ipairs(group == "server" and text.sorted_keys(summary.by_tag.source or {}) or {}) do
      local has = (summary.by_tag.source[source].server or {})[name]
      by_source[#by_source + 1] = has and ("server.%s{source=%s}"):format(name, source)
    end
    lists.append(names, #by_source > 1 and by_source or { group .. "." .. name })
  end
  local cards = with_charts(page, {}, charts)
  cards[#cards + 1] = page:card(nil, page:table(digest_tables.distributions(summary, names)))
  page:section(title, cards)
end

---@param page report.Document
---@param summary table
---@param pauses report.Chart?
local function client_section(page, summary, pauses)
  local client, load = summary.client or {}, summary.load or {}
  local function bound(distribution)
    if not (distribution and distribution.max) then return nil end
    return ("p99 %s, at most %s"):format(
      format.figure(distribution.p99, "ms"),
      format.figure(distribution.max, "ms")
    )
  end
  local function shown(value, unit)
    return value and format.figure(value, unit)
  end
  local facts = page:list({
    { "Rate asked", shown(load.asked_per_s, "/s") },
    { "Rate achieved", shown(load.achieved_per_s, "/s") },
    { "Sent late by", bound(client.lag_ms) },
    { "WebSocket messages late by", bound(client.message_lag_ms) },
    { "Timing error", bound(client.stamp_error_ms) },
    { "Chunks timed worse than 10 ms", shown(client.harmed_frame_share, "share") },
    { "Concurrency lost to late sends", shown(client.empty_slot_share, "share") },
    { "Longest pause", shown(client.loop_gap_max_ms, "ms") },
    { "CPU time", shown(client.cpu_s, "s") },
    { "Memory", client.rss_mb and format.number(client.rss_mb) .. " MB" },
    { "Shards", (client.shards or 1) > 1 and client.shards },
  })
  if pauses then
    pauses.title, pauses.y, pauses.series[1].label =
      "Longest pause of the network thread", { unit = "ms" }, "pause"
  end
  page:section(
    "Client",
    { h("figure.card", { h("h3", "How far the client can be trusted"), facts }), page:chart(pauses) }
  )
end

---@param summary table
---@param run table
---@param collector report.Collector
---@return string html
return function(summary, run, collector)
  local page, traffic = document.new(), collector.traffic:series()
  local x = { unit = "time", min = 0, max = math.max(#traffic.sent, 1) * traffic.width_s }
  local top = { why.lead(summary, run), opening(page, summary) }
  page.marks = over_time.marks(summary, x.max)
  page:section("Against the baseline", { page:card(nil, page:table(digest_tables.baseline(summary))) })
  why.engine_section(page, summary, collector.pictures, x)
  latency_section(page, summary, collector)
  page:section("Over time", with_charts(page, {}, over_time.traffic(traffic, x, summary)))
  local gauges = {}
  for _, gauge in ipairs(collector.gauges) do
    gauges[#gauges + 1] = is_shown(summary, gauge.group, gauge.name) and gauge or nil
  end
  gauges_section(page, "Server", summary, "server", over_time.gauges(gauges, "server", x))
  requests_section(page, summary, collector, x)
  tags_section(page, summary)
  gauges_section(page, "Other figures", summary, "custom", over_time.gauges(collector.gauges, "custom", x))
  page:section("Errors", { page:card(nil, page:table(digest_tables.errors(summary))) })
  client_section(page, summary, over_time.gauges(collector.gauges, "client", x)[1])
  reproduce.section(page, run, true)
  return page:render({
    kind = "run",
    name = summary.name or run.name or "run",
    mock = summary.mock,
    facts = digest.facts(summary, run),
    top = top,
    version = (run.versions or {}).benchlua,
  })
end
