-- What a run's summary says, as plain tables that both the page and the Markdown export lay out.
local causes = require("benchlua.metrics.causes")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local outcome = require("benchlua.metrics.outcome")
local quantities = require("benchlua.metrics.quantities")
local soundness = require("benchlua.metrics.soundness")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

---@alias report.Tone "good"|"bad"|"warn"|"plain"

---@class report.Cell
---@field [1] string
---@field figure? string the figure whose value this is
---@field term? string the figure whose definition explains this
---@field thin? boolean
---@field unsound? string the reason, a key of pace.REASONS
---@field tone? report.Tone shows it as a badge
---@field code? boolean
---@field link? string a relative path
---@field align? "left"|"prose" in a heading: how its column is set; numbers go to the right

---@class report.Table
---@field head report.Cell[]
---@field rows report.Cell[][]

local STATISTICS = { "mean", "min", "p50", "p90", "p95", "p99", "max" }
local MAX_TAG_ROWS, MAX_ENDINGS = 50, 8

local HIDDEN_AT_ZERO = { cache_hit_rate = true, output_tokens_per_s = true }

local TITLES = {
  ttft = "TTFT",
  ttfa = "TTFA",
  tpot = "TPOT",
  itl = "ITL",
  e2el = "E2EL",
  rtf = "RTF",
  ttft_due = "TTFT with queue time",
  e2el_due = "E2EL with queue time",
  cancelled_ttft = "TTFT of cancelled",
  requests_per_s = "Requests/s",
  output_tokens_per_s = "Output tokens/s",
  input_tokens_per_s = "Input tokens/s",
  total_tokens_per_s = "Input + output tokens/s",
  peak_output_tokens_per_s = "Peak output tokens/s",
  output_tokens_per_s_per_gpu = "Output tokens/s per GPU",
  total_tokens_per_s_per_gpu = "Input + output tokens/s per GPU",
  user_tokens_per_s = "Tokens/s per user",
  goodput_per_s = "Goodput/s",
  slo_attainment = "Within the SLO",
  cost_per_m_output = "Cost per 1M output tokens",
  cost_per_m_total = "Cost per 1M tokens",
  cost = "Cost",
  ["energy.joules"] = "Energy",
  ["energy.joules_per_output_token"] = "Energy per output token",
  ["energy.joules_per_request"] = "Energy per request",
}

local digest = {}

---A figure's name as people write it: "TTFT p99" for ttft.p99.
---@param name string
---@return string
function digest.title(name)
  local base, rest = name:match("^([%w_]*)(.*)$")
  local figure = figures.parse(name)
  if base == "custom" or base == "server" or figure and figure.base ~= base then return name end
  for _, quantity in ipairs(quantities.LIST) do
    if base == quantity.name or base == quantity.rate then return name end
  end
  local title = TITLES[base] or base:gsub("_", " "):gsub("^%l", string.upper)
  return title .. rest:gsub("^(%b{})", " %1"):gsub("%.(%a[%w.]*)$", " %1")
end

---@param name string
---@return report.Cell that names the figure, and links to its definition
function digest.term(name)
  return { digest.title(name), term = name }
end

---A figure's value in a summary or in one of its groups.
---@param group table
---@param name string
---@param bare? boolean leave out the unit of a rate or a count, where the heading has it
---@return report.Cell
function digest.cell(group, name, bare)
  local figure = assert(figures.parse(name))
  local value, samples = figures.value(group, figure), figures.distribution(group, figure) or {}
  local plain = bare and (figure.unit:find("/s$") or figure.unit == "tokens")
  return {
    plain and (figure.unit == "tokens" and format.count or format.number)(value)
      or format.figure(value, figure.unit),
    figure = name,
    thin = lists.contains(samples.thin, figure.stat),
    unsound = samples.unsound and samples.unsound.reason,
  }
end

---Whether requests waited so long to be sent that the times from sending flatter the server.
---@param summary table
---@return boolean
function digest.waited(summary)
  local wait_ms = figures.value(summary, "wait.p99") or 0
  local first_ms = figures.value(summary, "ttft.p99") or figures.value(summary, "e2el.p99") or 0
  return summary.load.scheduled and wait_ms > math.max(first_ms / 4, 50)
end

---The first thing to know about a run.
---@param summary table
---@return { tone: report.Tone, title: string, reasons: string[] }
function digest.status(summary)
  local reasons = lists.append(
    {},
    summary.verdict.reasons,
    lists.present(
      not summary.complete and "Partial: " .. (summary.incomplete_reason or "ended early"),
      summary.overloaded and "Overloaded: " .. (summary.overload_reason or "the backlog grew")
    )
  )
  local count, unsound = #(summary.thresholds or {}), soundness.marked(summary)
  local failed = count - #lists.pluck(summary.thresholds, "pass")
  local tone, title = "plain", "Valid measurement: the client did not distort these figures"
  if outcome.nothing_succeeded(summary) then
    tone, title = "bad", "No request succeeded"
  elseif not summary.verdict.valid then
    tone, title = "bad", "INVALID: the client distorted these figures"
  elseif failed > 0 then
    tone, title = "bad", ("%d of %d thresholds failed"):format(failed, count)
  elseif not summary.complete then
    tone, title = "warn", "Partial run"
  elseif summary.overloaded then
    tone, title = "warn", "The server was overloaded"
  elseif unsound[1] then
    tone, title = "warn", ("Valid measurement, but %s unsound"):format(soundness.subject(unsound))
  elseif count > 0 then
    tone = "good"
    title = count == 1 and "The threshold passed" or ("All %d thresholds passed"):format(count)
  elseif summary.requests.failed > 0 then
    tone, title = "warn", ("%s of requests failed"):format(format.share(summary.error_rate))
  end
  return { tone = tone, title = title, reasons = reasons }
end

---@param requests table
---@return string
function digest.request_counts(requests)
  local parts = { text.thousands(requests.ok) .. " ok" }
  for _, kind in ipairs({ "failed", "cancelled", "unsent" }) do
    parts[#parts + 1] = requests[kind] > 0 and text.thousands(requests[kind]) .. " " .. kind or nil
  end
  return table.concat(parts, ", ")
end

---How the replies ended, the commonest way first.
---@param requests table
---@return string? nil if none did, or the server never says
function digest.endings(requests)
  local endings, parts = requests.endings or {}, {}
  local names = text.sorted_keys(endings)
  if (endings.unstated or 0) == requests.sent or #names == 0 then return nil end
  table.sort(names, function(a, b)
    return endings[a] > endings[b] or endings[a] == endings[b] and a < b
  end)
  for i = 1, math.min(#names, MAX_ENDINGS) do
    parts[i] = ("%s %s"):format(text.thousands(endings[names[i]]), names[i])
  end
  return table.concat(parts, ", ") .. (#names > MAX_ENDINGS and ", and more in summary.json" or "")
end

---The wait that a user feels first. In a voice turn that is not ttft, which includes the user's own speech.
---@param groups table[] summaries, or their groups
---@param due string "_due" or ""
---@return string name
function digest.first_wait(groups, due)
  for _, group in ipairs(groups) do
    for _, name in ipairs({ "response_latency", "transcript_lag" }) do
      if figures.value(group, name .. ".p50") then return name end
    end
  end
  return "ttft" .. due
end

---The headline figures that this run has.
---@param summary table
---@return { name: string, note: string? }[]
function digest.headline(summary)
  local list, load, steady = {}, summary.load or {}, summary.steady or {}
  local function add(name, note)
    if figures.value(summary, name) then list[#list + 1] = { name = name, note = note } end
  end
  local function said(words, value)
    return value and words:format(format.count(value))
  end
  local generates = (summary.tokens.output or 0) > 0
  local tokens = generates and "output_tokens_per_s" or "input_tokens_per_s"
  add(
    "requests_per_s",
    said("%s/s asked", load.asked_per_s) or said("peak concurrency %s", summary.peak_concurrency)
  )
  if generates or summary.tokens.input > 0 then add(tokens, said("%s in steady state", steady[tokens])) end
  for _, name in ipairs(text.sorted_keys(summary.quantities or {})) do
    add(name .. "_per_s", said("%s in all", summary.quantities[name].total))
  end
  local due = digest.waited(summary) and "_due" or ""
  for _, name in ipairs({
    digest.first_wait({ summary }, due),
    "interrupt_latency",
    "tpot",
    "rtf",
    "underrun",
    "e2el" .. due,
  }) do
    local median = digest.cell(summary, name .. ".p50")
    add(
      name .. ".p99",
      median.unsound and "unsound: " .. median.unsound:gsub("_", " ") or "median " .. median[1]
    )
  end
  add("error_rate", digest.request_counts(summary.requests))
  add("goodput_per_s", summary.slo_attainment and format.share(summary.slo_attainment) .. " within the SLO")
  if (summary.cache_hit_rate or 0) > 0 then add("cache_hit_rate", "of input tokens") end
  add("cost_per_m_output", said("%s counting input too", summary.cost_per_m_total))
  add("energy.joules_per_output_token", said("%s J a request", (summary.energy or {}).joules_per_request))
  return list
end

---What was measured, as labelled facts.
---@param summary table
---@param run table
---@return string[][]
function digest.facts(summary, run)
  local facts, targets = {}, run.scenario and run.scenario.targets or {}
  for _, name in ipairs(text.sorted_keys(targets)) do
    local target = targets[name]
    local model = ((summary.targets or {})[name] or {}).model or target.model
    local words = ("%s%s at %s"):format(model and model .. ", " or "", target.backend, target.url)
    facts[#facts + 1] = { name == "default" and "Target" or name, words }
    facts[#facts + 1] = target.proxy and { "Through the proxy", target.proxy } or nil
  end
  facts[#facts + 1] = summary.duration_s and { "Measured", units.duration(summary.duration_s) }
  local endings = summary.requests and digest.endings(summary.requests)
  facts[#facts + 1] = endings and { "Replies ended", endings }
  local started = tostring(run.started_at):match("^%d+%-%d+%-%d+T%d+:%d+")
  facts[#facts + 1] = started and { "Started", started:gsub("T", " ") .. " UTC" }
  return facts
end

---@param summary table
---@return report.Table
function digest.thresholds(summary)
  local rows = {}
  for i, threshold in ipairs(summary.thresholds or {}) do
    rows[i] = {
      { threshold.pass and "pass" or "FAIL", tone = threshold.pass and "good" or "bad" },
      { threshold.text, code = true },
      { threshold.note or "" },
      { format.figure(threshold.value, threshold.unit) },
      { format.figure(threshold.limit, threshold.unit) },
    }
  end
  local head = { { "Result", align = "left" }, { "Threshold", align = "prose" }, { "", align = "prose" } }
  head[4], head[5] = { "Measured" }, { "Limit" }
  return { head = head, rows = rows }
end

---One row for each distribution that has samples.
---@param summary table
---@param names string[] such as "ttft" or "custom.steps"
---@return report.Table
function digest.distributions(summary, names)
  local head, rows = { { "", align = "prose" } }, {}
  for i, statistic in ipairs(STATISTICS) do
    head[i + 1] = { statistic }
  end
  head[#head + 1] = { "samples" }
  for _, name in ipairs(names) do
    local count = figures.parse(name .. ".count") and figures.value(summary, name .. ".count")
    if count and count > 0 then
      local row = { digest.term(name) }
      for i, statistic in ipairs(STATISTICS) do
        row[i + 1] = digest.cell(summary, name .. "." .. statistic, true)
      end
      row[#row + 1] = { text.thousands(count) }
      rows[#rows + 1] = row
    end
  end
  return { head = head, rows = rows }
end

---The figures that tables of many groups or runs show, of those that any of them has.
---@param groups table[]
---@return string[]
function digest.columns(groups)
  local due = ""
  for _, group in ipairs(groups) do
    due = group.load and digest.waited(group) and "_due" or due
  end
  local first = digest.first_wait(groups, due)
  -- stylua: ignore
  local candidates = {
    "requests_per_s", "output_tokens_per_s", first .. ".p50", first .. ".p99", "tpot.p50", "rtf.p50", "underrun.p99",
    "itl.p99", "e2el" .. due .. ".p99", "goodput_per_s", "slo_attainment", "cache_hit_rate", "cost_per_m_output", "error_rate",
  }
  for i, quantity in ipairs(quantities.LIST) do
    table.insert(candidates, 2 + i, quantity.rate)
  end
  return lists.map(candidates, function(name)
    for _, group in ipairs(groups) do
      local value = figures.value(group, name)
      if value and (value > 0 or not HIDDEN_AT_ZERO[name]) then return name end
    end
  end)
end

---A tag's values in the order that a reader expects: stages as they ran, numbers by size.
---@param summary table
---@param key string
---@return string[]
function digest.tag_values(summary, key)
  local values, place = text.sorted_keys(summary.by_tag[key]), {}
  for i, value in ipairs(values) do
    local number = tonumber(value)
    place[value] = number and number == number and math.min(number, 1e14) or 1e15 + i
  end
  for _, stage in ipairs(key == "stage" and summary.load and summary.load.stages or {}) do
    place[stage.name or ""] = stage.start_s
  end
  table.sort(values, function(a, b)
    return place[a] < place[b] or place[a] == place[b] and a < b
  end)
  return values
end

---@param summary table
---@param key string
---@return report.Table
---@return integer left_out values beyond the table's length
function digest.by_tag(summary, key)
  local values, groups, sent = digest.tag_values(summary, key), {}, 0
  for i = 1, math.min(#values, MAX_TAG_ROWS) do
    groups[i] = summary.by_tag[key][values[i]]
    sent = sent + groups[i].requests.sent + groups[i].requests.unsent
  end
  if sent == 0 then return { head = {}, rows = {} }, 0 end -- a tag of scraped or recorded values alone
  local names, rows = digest.columns(groups), {}
  local head = lists.append({ { key, align = "prose" }, { "Sent" } }, lists.map(names, digest.term))
  for i, group in ipairs(groups) do
    rows[i] = { { values[i] }, { text.thousands(group.requests.sent) } }
    for _, name in ipairs(names) do
      local cell = digest.cell(group, name, true)
      cell.figure = ("%s|%s|%s"):format(name, key, values[i])
      table.insert(rows[i], cell)
    end
  end
  return { head = head, rows = rows }, #values - #groups
end

---@param summary table
---@return report.Table
function digest.errors(summary)
  local rows = {}
  for _, cause in ipairs(summary.error_causes or {}) do
    local kind, message = causes.words(cause)
    rows[#rows + 1] = { { kind }, { message, code = true }, { text.thousands(cause.count) } }
  end
  for _, failure in ipairs(summary.session_failures or {}) do
    rows[#rows + 1] =
      { { "session" }, { failure.message or "", code = true }, { text.thousands(failure.count) } }
  end
  return { head = { { "Kind", align = "left" }, { "Cause", align = "prose" }, { "Count" } }, rows = rows }
end

---@param summary table
---@return report.Table
function digest.baseline(summary)
  local rows = {}
  for i, entry in ipairs(summary.baseline and summary.baseline.figures or {}) do
    rows[i] = {
      digest.term(entry.figure),
      { format.figure(entry.baseline, entry.unit) },
      { format.figure(entry.value, entry.unit) },
      { format.change(entry.change) },
    }
  end
  return { head = { { "", align = "prose" }, { "Baseline" }, { "This run" }, { "Change" } }, rows = rows }
end

return digest
