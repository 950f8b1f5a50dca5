-- What a run's summary says, in words and cells that the terminal, the page and the exports share.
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

local MAX_ENDINGS = 8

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

return digest
