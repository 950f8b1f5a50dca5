-- A run's summary for a terminal of 80 columns. The result comes first, and the thresholds last,
-- nearest the prompt.
local cause_words = require("benchlua.metrics.causes").words
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local soundness = require("benchlua.metrics.soundness")
local tables = require("benchlua.report.console_tables")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")
local why = require("benchlua.report.why")

local M = {}

local MAX_CAUSES = 8
local TOKEN_SOURCES = {
  server = "counted by the server",
  tokenizer = "counted with the tokenizer",
  estimate = "ESTIMATED",
  mixed = "counted partly by the server and partly here",
}

---A labelled line, built from the parts that apply.
---@class Line
---@field label string
---@field [integer] string
local Line = {}
Line.__index = Line

---@param label string
---@return Line
local function line(label)
  return setmetatable({ label = label }, Line)
end

---@param condition any the part is left out if this is nil, false or 0
---@param template string
---@param ... any
---@return Line
function Line:add(condition, template, ...)
  if condition and condition ~= 0 then self[#self + 1] = template:format(...) end
  return self
end

---@param lines Line[]
---@return string
local function render(lines)
  return layout.lines(lines, function(parts)
    return parts[1] and layout.labelled(parts.label, table.concat(parts, ", "))
  end)
end

---@param summary table
---@param run table
---@return string
local function heading(summary, run)
  local shards = run.shards and format.plural(run.shards.count, "shard")
    or run.shard and ("shard %d of %d alone"):format(run.shard.index, run.shard.count)
  local lines = { line("Run"):add(summary.name, "%s", summary.name):add(shards, "%s", shards) }
  lines[1]:add(summary.mock, "on the MOCK: these are no real model's figures")
  local targets = run.scenario and run.scenario.targets or {}
  for i, name in ipairs(text.sorted_keys(targets)) do
    local target, found = targets[name], summary.targets and summary.targets[name] or {}
    local model = found.model or target.model
    lines[i + 1] = line(i == 1 and "Target" or "")
      :add(true, "%s%s", name == "default" and "" or name .. ": ", target.url)
      :add(target.replicas, "the first of %d replicas", #(target.replicas or {}))
      :add(target.backend, "%s", target.backend)
      :add(model, "model %s", model)
      :add(
        target.addresses,
        "%s of its %d addresses",
        target.spread and "all" or "one",
        #(target.addresses or {})
      )
      :add(target.proxy, "through the proxy %s", target.proxy)
  end
  return render(lines)
end

---@param summary table
---@return Line
local function load_line(summary)
  local load, parts = summary.load, line("Load")
  local planned = load.planned_per_s
  -- Random arrivals seldom average the asked rate exactly, and that is no fault of the sending.
  local drawn = planned and (not load.asked_per_s or math.abs(planned / load.asked_per_s - 1) > 0.005)
  return parts
    :add(load.asked_per_s, "asked %s", format.figure(load.asked_per_s, "/s"))
    :add(drawn, "scheduled %s", format.figure(planned, "/s"))
    :add(not load.scheduled, "no set rate")
    :add(load.achieved_per_s, "achieved %s", format.figure(load.achieved_per_s, "/s"))
    :add(load.achieved_per_s and summary.sessions, "counting each session once")
    :add(true, "at most %s in flight", format.count(summary.peak_concurrency))
end

---@param summary table
---@return Line[]
local function count_lines(summary)
  local requests, sessions = summary.requests, summary.sessions or {}
  local endings = digest.endings(requests)
  local lasted = summary.duration_s and " in " .. units.duration(summary.duration_s) or ""
  return {
    line("Requests")
      :add(true, "%s sent%s: %s ok", format.count(requests.sent), lasted, format.count(requests.ok))
      :add(
        true,
        "%s failed%s",
        format.count(requests.failed),
        requests.failed > 0 and " (" .. format.share(summary.error_rate) .. ")" or ""
      )
      :add(requests.cancelled, "%s cancelled", format.count(requests.cancelled))
      :add(requests.unsent, "and %s more unsent", format.count(requests.unsent))
      :add(endings, "ended by: %s", endings),
    line("Sessions")
      :add(sessions.started, "%s started: %s ok", format.count(sessions.started), format.count(sessions.ok))
      :add(sessions.started, "%s failed", format.count(sessions.failed))
      :add(sessions.cancelled, "%s cancelled", format.count(sessions.cancelled)),
    load_line(summary),
  }
end

---@param summary table
---@return Line[]
local function rate_lines(summary)
  local energy = summary.energy or {}
  local tokens, rates = summary.tokens, summary.throughput
  local generates = tokens.output > 0
  local source = TOKEN_SOURCES[tokens.source]
  local drift = tokens.input_drift or 0
  local off = math.abs(drift) >= 0.0005 and (" (%s against asked)"):format(format.change(drift)) or ""
  local function rates_line(label, of, note)
    local parts = line(label):add(true, "%s requests/s", format.number(of.requests_per_s))
    parts:add(generates, "%s output tokens/s%s", format.number(of.output_tokens_per_s), note)
    parts:add(not generates and tokens.input, "%s input tokens/s", format.number(of.input_tokens_per_s))
    for _, name in ipairs(text.sorted_keys(summary.quantities or {})) do
      parts:add(true, "%s %s/s", format.number(of[name .. "_per_s"]), name)
    end
    return parts
  end
  local amounts = line("Totals")
  for _, name in ipairs(text.sorted_keys(summary.quantities or {})) do
    amounts:add(true, "%s %s", format.count(summary.quantities[name].total), name)
  end
  local has_tokens = generates or tokens.input > 0 or #amounts == 0
  return {
    line("Tokens")
      :add(has_tokens, "%s in%s", format.count(tokens.input), off)
      :add(tokens.cached, "%s cached", format.share(summary.cache_hit_rate))
      :add(summary.ideal_cache_hit_rate, "ideally %s", format.share(summary.ideal_cache_hit_rate))
      :add(generates, "%s out", format.count(tokens.output))
      :add(tokens.reasoning, "%s of them reasoning", format.count(tokens.reasoning))
      :add(has_tokens and source, "%s", source),
    amounts,
    rates_line("Throughput", rates, (" (peak %s)"):format(format.number(rates.peak_output_tokens_per_s))),
    summary.steady and rates_line("  steady", summary.steady, "") or line(""),
    line("  each GPU")
      :add(
        generates and summary.gpus,
        "%s output tokens/s",
        format.number(summary.output_tokens_per_s_per_gpu)
      )
      :add(
        generates and summary.gpus,
        "%s tokens/s for each user",
        format.number((summary.metrics.user_tokens_per_s or {}).p50)
      ),
    line("Goodput")
      :add(summary.slo_attainment ~= nil, "%s requests/s", format.number(rates.goodput_per_s))
      :add(summary.slo_attainment ~= nil, "%s met the slo", format.share(summary.slo_attainment)),
    line("Cost")
      :add(summary.cost_per_m_output, "%s a million output tokens", format.number(summary.cost_per_m_output))
      :add(summary.cost_per_m_total, "%s a million in and out", format.number(summary.cost_per_m_total)),
    line("Energy")
      :add(
        energy.joules_per_output_token,
        "%s J an output token",
        format.number(energy.joules_per_output_token)
      )
      :add(energy.joules_per_request, "%s J a request", format.number(energy.joules_per_request)),
  }
end

---@param summary table
---@return string
local function totals(summary)
  return render(lists.append(count_lines(summary), summary.requests.ok > 0 and rate_lines(summary)))
end

---The few scraped figures that explain a run. The rest are in summary.json and report.html.
---@param summary table
---@return string
local function server(summary)
  local engine, gpu = line("Server"), line("GPU")
  local function add(parts, name, template, unit)
    local samples = (summary.server or {})[name]
    if not samples then return end
    local mean, peak = format.figure(samples.mean, unit), format.figure(samples.max, unit)
    parts:add(true, template .. "%s", mean, mean ~= peak and (" (peak %s)"):format(peak) or "")
  end
  add(engine, "running_requests", "%s running", "")
  add(engine, "queue_length", "%s queued", "")
  add(engine, "kv_cache_usage", "KV cache %s", "share")
  add(gpu, "gpu_power_w", "power %s", "W")
  add(gpu, "gpu_utilization", "busy %s", "share")
  local scraped = #text.sorted_keys(summary.server or {})
  engine:add(#engine + #gpu == 0 and scraped, "%s scraped; see report.html", format.plural(scraped, "figure"))
  return render({ engine, gpu })
end

---@param title string
---@param causes Cause[]
---@return string
local function failures(title, causes)
  if #causes == 0 then return "" end
  local lines, width = { title }, #format.count(causes[1].count)
  for i = 1, math.min(#causes, MAX_CAUSES) do
    local cause = causes[i]
    local kind, message = cause_words(cause)
    local count = ("  %" .. width .. "s x "):format(format.count(cause.count))
    lines[#lines + 1] = layout.paragraph(count, (kind and kind .. ": " or "") .. text.clip(message, 400))
    if cause.tail and (cause.kind == "truncated" or cause.kind == "malformed") then
      local tail = #cause.tail > 48 and "..." .. cause.tail:sub(-48):gsub("^[\128-\191]+", "") or cause.tail
      lines[#lines + 1] = (" "):rep(#count) .. layout.fit("last bytes: " .. tail, layout.WIDTH - #count)
    end
  end
  if #causes > MAX_CAUSES then
    lines[#lines + 1] = ("  ... and %d more in summary.json"):format(#causes - MAX_CAUSES)
  end
  return table.concat(lines, "\n")
end

---@param summary table
---@return string
local function judgement(summary)
  local lines = {}
  local function say(label, sentence)
    lines[#lines + 1] = line(label):add(true, "%s", sentence)
  end
  for _, warning in ipairs(summary.warnings) do
    say("Warning", warning)
  end
  local function add_p99(parts, samples, name)
    return parts:add(samples, "%s %s", name, format.figure((samples or {}).p99, "ms"))
  end
  local client = add_p99(line("Client"), summary.client.lag_ms, "at p99: send lag")
  add_p99(client, summary.client.message_lag_ms, "message lag")
  lines[#lines + 1] = add_p99(client, summary.client.stamp_error_ms, "timing error at most")
  if not summary.complete then say("PARTIAL", summary.incomplete_reason) end
  if summary.overloaded then
    say("OVERLOADED", summary.overload_reason)
    say(
      "",
      "The server cannot hold this rate, and its latencies depend on how long the run is. Lower the rate."
    )
  end
  local unsound = soundness.marked(summary)
  if unsound[1] then
    say("UNSOUND", soundness.subject(unsound) .. " not to be relied on, and can pass no threshold or slo")
  end
  say(
    "Verdict",
    summary.verdict.valid and "VALID: the client did not distort these figures"
      or "INVALID: the client distorted these figures"
  )
  for _, finding in ipairs(summary.verdict.findings) do
    say("  cause", finding.message)
  end
  for _, hint in ipairs(lists.unique(lists.pluck(summary.verdict.findings, "cure"))) do
    say("  hint", hint)
  end
  return render(lines)
end

---@param summary table
---@param most integer causes to tell in full
---@return string
local function causes_of_slowness(summary, most)
  local lines = {}
  for i, sentence in ipairs(why.slo_misses(summary)) do
    lines[i] = line(i == 1 and "SLO" or ""):add(true, "%s", sentence)
  end
  for i, entry in ipairs(summary.why or {}) do
    local whole = i <= most
    lines[#lines + 1] = line(i == 1 and "Why slow" or "  also"):add(
      true,
      "%s %s",
      why.heading(entry),
      whole and entry.evidence or ""
    )
    lines[#lines + 1] = line("  try"):add(whole, "%s", entry.advice)
  end
  return render(lines)
end

---The first line, which warns of whatever below it would change how it is read.
---@param summary table
---@return string
local function answer(summary)
  local result, status = why.result(summary), digest.status(summary)
  if not result then return "" end
  local failed = summary.requests.failed > 0
    and (" %s of requests failed."):format(format.share(summary.error_rate))
  local caveat = status.reasons[1] and status.title .. ". "
  return render({ line("Result"):add(true, "%s%s%s", caveat or "", result, failed or "") }) .. "\n"
end

---What `benchlua explain` prints.
---@param summary table
---@param run table run.json
---@return string
function M.explanation(summary, run)
  local engine, result, status = why.engine(summary), why.result(summary), digest.status(summary)
  local calm = result and not summary.why[1]
  return layout.page({
    heading(summary, run),
    render({
      line("Load"):add(true, "%s", why.load(summary, run)),
      line("Result"):add(result, "%s", result),
      line("Engine"):add(engine, "%s", engine),
    }),
    causes_of_slowness(summary, math.huge),
    render({
      line("Why slow"):add(calm, "Nothing stands out in this run."),
      line("Note"):add(
        status.reasons[1] or not result,
        "%s. %s",
        status.title,
        table.concat(status.reasons, " ")
      ),
    }),
  })
end

---@param summary table
---@param run table run.json
---@return string
function M.summary(summary, run)
  local scraped = server(summary)
  return layout.page({
    answer(summary) .. heading(summary, run),
    totals(summary) .. (scraped ~= "" and "\n" .. scraped or ""),
    tables.latencies(summary),
    tables.quantities(summary),
    tables.by_tag(summary),
    tables.values("Other figures", summary.custom),
    tables.baseline(summary),
    failures("Errors", summary.error_causes),
    failures("Failed sessions", summary.session_failures),
    causes_of_slowness(summary, 1),
    judgement(summary),
    tables.thresholds(summary.thresholds),
  })
end

return M
