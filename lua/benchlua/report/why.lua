-- A run's explanation as sentences, for the console, the page and the Markdown export.
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local text = require("benchlua.util.text")
local time = require("benchlua.explain.evidence").time
local units = require("benchlua.util.units")

local M = {}

---@type table<string, string>
M.TITLES = {
  queue = "Queueing",
  prefill = "Long prompts",
  interference = "Other requests' prefill",
  preemption = "Preemption",
  batch = "Large batches",
  cache_miss = "Prefix-cache misses",
  replica = "A slow replica",
  network = "The network",
  buffering = "A buffering proxy",
  client = "The client",
  unknown = "An unknown cause",
}

---@param why table an entry of the summary's `why`
---@return string
function M.heading(why)
  local workload = why.figure:match("{workload=(.*)}")
  local name, from_due = why.figure:gsub("%b{}", ""):gsub("_due", "")
  local figure = digest.title(name) .. (from_due > 0 and " (counting the wait in the client)" or "")
  return ("%s%s raised %s%s."):format(
    M.TITLES[why.cause] or why.cause,
    why.share and (" (%.0f%% of the slow time)"):format(100 * why.share) or "",
    figure,
    workload and " for " .. workload or ""
  )
end

---@param summary table
---@return string[] sentences one for each workload that missed its SLO
function M.slo_misses(summary)
  local sentences, last = {}, nil
  for _, miss in ipairs(summary.slo_misses or {}) do
    local count = format.count(miss.missed)
    local what = miss.limit_ms
        and ("missed %s <= %s"):format(miss.limit, units.duration(miss.limit_ms / 1000))
      or miss.limit == "rtf" and "missed the limit on rtf"
      or "failed or went unsent"
    if miss.workload == last then
      sentences[#sentences] = ("%s; %s %s."):format(sentences[#sentences]:sub(1, -2), count, what)
    else
      local noun = summary.by_tag.workload and miss.workload .. " request" or "request"
      sentences[#sentences + 1] = ("%s of %s %s."):format(count, format.plural(miss.requests, noun), what)
    end
    last = miss.workload
  end
  return sentences
end

---@param summary table
---@return string? nil if the run shows nothing of the engine
function M.engine(summary)
  local engine, parts = summary.engine or {}, {}
  local function add(value, words, show)
    parts[#parts + 1] = value and words:format(show(value))
  end
  add(engine.step_ms, "%s ms a step", format.number)
  add(engine.step_ms_per_stream, "%s more for each stream", time)
  add(engine.prefill_ms_per_token and 1000 * engine.prefill_ms_per_token, "%s for 1,000 prompt tokens", time)
  add(engine.max_running, "at most %s running", format.count)
  parts[#parts + 1] = engine.preemptions and format.plural(engine.preemptions, "preemption")
  return parts[1] and table.concat(parts, ", ")
end

---@param load table a workload's, as run.json describes it
---@return string
local function pace_of(load)
  local rate, slots = tonumber(load.rate), tonumber(load.concurrency)
  local cap = slots and ("%s at a time"):format(format.count(slots))
  if load.stages then return "in stages" end
  if not rate or rate == math.huge then
    return cap or load.arrivals and "at their own times" or "all at once"
  end
  return ("at %s a second%s"):format(format.count(rate), cap and ", at most " .. cap or "")
end

---@param summary table
---@param run table
---@return string sentence what was sent
function M.load(summary, run)
  local workloads, parts = run.scenario and run.scenario.workloads or {}, {}
  for _, name in ipairs(text.sorted_keys(workloads)) do
    local named, load = (summary.by_tag.workload or {})[name], workloads[name].load
    local group = named or not summary.by_tag.workload and summary
    if group then
      local sizes = {}
      for _, side in ipairs({ { "input", "in" }, { "output", "out" } }) do
        local tokens = group.tokens[side[1]] / math.max(group.requests.ok, 1)
        sizes[#sizes + 1] = tokens > 0 and ("%s %s"):format(text.thousands(math.floor(tokens + 0.5)), side[2])
          or nil
      end
      parts[#parts + 1] = ("%s, %s%s"):format(
        format.plural(group.requests.sent, named and name .. " request" or "request"),
        (group.sessions and "in sessions " or "") .. pace_of(type(load) == "table" and load or {}),
        sizes[1] and (" (tokens on average: %s)"):format(table.concat(sizes, ", ")) or ""
      )
    end
  end
  if not parts[1] then return format.plural(summary.requests.sent, "request") .. "." end
  return table.concat(parts, "; and ") .. "."
end

local VOICE_WAITS = {
  response_latency = "The reply began %s after the user's turn ended",
  transcript_lag = "The transcript was complete %s after the speech ended",
}

---@param summary table
---@return string? sentence what came of it
function M.result(summary)
  local metrics, rates = summary.metrics, summary.throughput
  local first = digest.first_wait({ summary }, "")
  local wait = metrics[first .. "_ms"] or metrics.e2el_ms
  if not (wait and rates.requests_per_s) then return nil end
  local pace = metrics.tpot_ms and not metrics.tpot_ms.unsound and metrics.tpot_ms.p50
  local what = metrics.ttft_ms and (summary.tokens.output > 0 and "first token" or "first output") or "reply"
  return ("%s requests a second succeeded. %s (median), or %s at p99%s."):format(
    format.number(rates.requests_per_s),
    (VOICE_WAITS[first] or ("The " .. what .. " came after %s")):format(time(wait.p50)),
    time(wait.p99),
    pace and (", and then a token every %s"):format(time(pace)) or ""
  )
end

return M
