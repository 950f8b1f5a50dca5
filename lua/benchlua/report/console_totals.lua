-- The counts, rates and server figures at the top of a run's summary in a terminal.
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local M = {}

local line = layout.line

local TOKEN_SOURCES = {
  server = "counted by the server",
  tokenizer = "counted with the tokenizer",
  estimate = "ESTIMATED",
  mixed = "counted partly by the server and partly here",
}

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
  local gpus = generates and summary.gpus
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
      :add(gpus, "%s output tokens/s", format.number(summary.output_tokens_per_s_per_gpu))
      :add(gpus, "%s tokens/s for each user", format.number((summary.metrics.user_tokens_per_s or {}).p50)),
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

---The few scraped figures that explain a run. The rest are in summary.json and report.html.
---@param summary table
---@return Line[]
local function server_lines(summary)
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
  return { engine, gpu }
end

---@param summary table
---@return string
function M.render(summary)
  local rates = summary.requests.ok > 0 and rate_lines(summary)
  return layout.render(lists.append(count_lines(summary), rates, server_lines(summary)))
end

return M
