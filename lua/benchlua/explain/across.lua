-- Explains what differs between runs: where a sweep bends, and which of the engine's costs changed.
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local series = require("benchlua.explain.series")
local time = require("benchlua.explain.evidence").time

local M = {}

-- At a bend, latency is this many times the lightest load's, or throughput gains less than this share of
-- what the load gained.
local SLOWER, FLAT = 2, 0.5
-- Two fits of one server can differ by almost this much.
local CHANGED = 0.1

---@param summary table
---@return number
local function latency(summary)
  return figures.value(summary, "ttft_due.p90") or figures.value(summary, "e2el_due.p90") or 0
end

---@param points { label: string, load: number, summary: table }[] by rising load
---@return { index: integer, cause: string, sentence: string }? bend nil if the curve has none
function M.bend(points)
  for i = 2, #points do
    local point, before, lightest = points[i], points[i - 1], latency(points[1].summary)
    local rate, rate_before =
      point.summary.throughput.requests_per_s, before.summary.throughput.requests_per_s
    local growth, why = point.load / before.load - 1, (point.summary.why or {})[1]
    local gain = rate and rate_before and rate_before > 0 and rate / rate_before - 1
    local function grew(name)
      return (figures.value(point.summary, name) or 0)
        > 1.2 * (figures.value(before.summary, name) or math.huge)
    end
    local flat = gain and growth > 0.1 and gain < FLAT * growth and grew("e2el_due.p50")
    if
      flat or why and lightest > 0 and latency(point.summary) > SLOWER * lightest and grew("e2el_due.p90")
    then
      local name = point.summary.metrics.ttft_ms and "TTFT" or "E2EL"
      local sentence = ("The curve bends between %s and %s: throughput goes from %s to %s requests/s, and %s p90 from %s to %s."):format(
        before.label,
        point.label,
        format.number(rate_before),
        format.number(rate),
        name,
        time(latency(before.summary)),
        time(latency(point.summary))
      )
      local cause = why and (" At %s: %s %s"):format(point.label, why.evidence, why.advice)
      return {
        index = i,
        cause = why and why.cause or "unknown",
        sentence = sentence .. (cause or " The cause is unknown."),
      }
    end
  end
  return nil
end

local COSTS = {
  { "step_ms", "A step takes %s instead of %s" },
  { "step_ms_per_stream", "Each stream adds %s to a step instead of %s" },
  { "prefill_ms_per_token", "1,000 prompt tokens take %s instead of %s", scale = 1000 },
}

---@param summaries table[]
---@param name string
---@return number? median nil unless at least half of the runs show it
---@return number low
---@return number high
local function fitted(summaries, name)
  local values = {}
  for _, summary in ipairs(summaries) do
    values[#values + 1] = tonumber(type(summary.engine) == "table" and summary.engine[name] or nil)
  end
  return #values * 2 >= #summaries and series.median(values) or nil, values[1], values[#values]
end

---@param summaries table[]
---@param cause string
---@return boolean
local function mostly_named(summaries, cause)
  local count = 0
  for _, summary in ipairs(summaries) do
    local first = type(summary.why) == "table" and summary.why[1]
    count = count + (type(first) == "table" and first.cause == cause and 1 or 0)
  end
  return count * 2 > #summaries
end

---@param a table[] the summaries of one side's runs
---@param b table[]
---@return { cost: string, a: number, b: number, change: number?, sentence: string }[]
function M.changes(a, b)
  local changes = {}
  local function compare(cost, words, show)
    local before, low_a, high_a = fitted(a, cost)
    local after, low_b, high_b = fitted(b, cost)
    if not (before and after) or low_b <= high_a and low_a <= high_b then return end
    local change = before > 0 and math.floor((after / before - 1) * 1000 + 0.5) / 1000 or nil
    if math.abs(change or 1) < CHANGED then return end
    local sentence = words:format(show(after), show(before))
      .. (change and (" (%s)."):format(format.change(change)) or ".")
    changes[#changes + 1] = { cost = cost, a = before, b = after, change = change, sentence = sentence }
  end
  for _, cost in ipairs(COSTS) do
    compare(cost[1], cost[2], function(value)
      return time(value * (cost.scale or 1))
    end)
  end
  -- These two follow the load, and are the server's doing only where they slowed a side.
  if mostly_named(a, "queue") or mostly_named(b, "queue") then
    compare("max_running", "The server runs up to %s at once instead of %s", format.count)
  end
  if mostly_named(a, "preemption") or mostly_named(b, "preemption") then
    compare("preemptions", "A run has %s preemptions instead of %s", format.count)
  end
  return changes
end

return M
