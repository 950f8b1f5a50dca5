-- How far the client's noise can have moved the figures of an INVALID run. Its records are counted
-- twice more: with every time as short as its request's error allows, and with every time as long.
local figures = require("benchlua.metrics.figures")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local observation = require("benchlua.record.observation")
local reducer = require("benchlua.metrics.reducer")
local thresholds = require("benchlua.metrics.thresholds")
local tidy = require("benchlua.metrics.numbers").tidy
local stopwatches = require("benchlua.record.stopwatches")

local M = {}

-- The other causes of an INVALID run mean that requests are missing, which no bound makes up for.
local NOISE = { stall = true, stamps = true, lag = true, empty_slots = true }
-- A first frame that is not marked as harmed is off by at most 10 ms, and so is its send.
local UNHARMED_MS = 20
local MIN_TPOT_MS = 1e-6
local MAX_LOAD_SHORTFALL = 1.1
-- Beside the headline figures, studies decide on these.
-- stylua: ignore
local STUDIED = {
  "requests_per_s", "e2el_due.p99", "goodput_per_s", "slo_attainment", "cost_per_m_output", "cost_per_m_total",
  "response_latency.p50", "response_latency.p99", "transcript_lag.p50", "transcript_lag.p99",
}
-- These may be times, and no record tells their error.
local UNBOUNDED = { custom = true, server = true, client = true }

---@class Bounds
---@field overload_settled boolean `overloaded` would be the same without the noise
---@field figures table<string, { low: number?, high: number? }> by name; an absent end is unbounded

local shape, range_shape = json.shape({ "overload_settled", "figures" }), json.shape({ "low", "high" })

---@param summary table
---@return number factor by which the client's lag can have lowered the load
local function shortfall_of(summary)
  local client, load = summary.client, summary.load
  local factor = 1 / math.max(1 - (client.empty_slot_share or 0), 1e-3)
  if not (load.planned_per_s and load.achieved_per_s) then return factor end
  -- A cap on concurrency lowers the achieved rate too, which is the server's doing.
  local by_lag = 1 + client.lag_ms.max / 1000 / summary.duration_s
  return math.max(factor, math.min(load.planned_per_s / load.achieved_per_s, by_lag))
end

---A request that left late met another queue than it should have, so its lag counts as error too.
---@param sign 1|-1
---@param scale number what a load as high as asked would multiply latencies by, at most
---@return fun(seen: Observation)
local function skew(sign, scale)
  local function moved(ms, error_ms)
    return ms and math.max(0, ms + sign * error_ms) * scale
  end
  return function(seen)
    local record = seen.record
    local lag_ms, any_ms = record.lag_ms or 0, record.stamp_error_ms or 0
    local first_ms = record.first_harmed and any_ms or math.min(any_ms, UNHARMED_MS)
    if seen.tpot_ms then
      local span_ms = math.max((seen.e2el_ms or 0) - (seen.ttft_ms or 0), seen.tpot_ms)
      seen.tpot_ms = math.max(moved(seen.tpot_ms, seen.tpot_ms * (first_ms + any_ms) / span_ms), MIN_TPOT_MS)
      seen.user_tokens_per_s = 1000 / seen.tpot_ms
    end
    seen.wait_ms = sign < 0 and math.max(0, seen.wait_ms - lag_ms) or seen.wait_ms
    seen.ttft_ms, seen.ttft_due_ms =
      moved(seen.ttft_ms, first_ms + lag_ms), moved(seen.ttft_due_ms, first_ms + lag_ms)
    for _, stopwatch in ipairs(stopwatches.LIST) do
      seen[stopwatch.key] = moved(seen[stopwatch.key], any_ms)
    end
    local sound_ms = seen.rtf and 1000 * record.quantities.audio_s
    seen.rtf = sound_ms and moved(seen.rtf * sound_ms, any_ms + lag_ms) / sound_ms
    seen.underrun_ms, seen.underrun_total_ms =
      moved(seen.underrun_ms, 2 * any_ms), moved(seen.underrun_total_ms, 2 * any_ms)
    seen.e2el_ms, seen.e2el_due_ms =
      moved(seen.e2el_ms, any_ms + lag_ms), moved(seen.e2el_due_ms, any_ms + lag_ms)
    seen.ttfa_ms = moved(seen.ttfa_ms, any_ms + lag_ms)
    seen.longest_gap_ms = moved(seen.longest_gap_ms, 2 * any_ms)
    for i = 0, seen.gaps_ms.count - 1 do
      seen.gaps_ms.values[i] = moved(seen.gaps_ms.values[i], 2 * any_ms)
    end
  end
end

---@param folder RunFolder
---@param wanted Figure[]
---@param shortfall number
---@return table[] summaries the fastest and the slowest that the run can have been
---@return number end_error_s of the run's last moment
local function extremes(folder, wanted, shortfall)
  local seen = { observation.new(folder.run, skew(-1, 1)), observation.new(folder.run, skew(1, shortfall)) }
  local counters = { reducer.new(folder.run, wanted), reducer.new(folder.run, wanted) }
  local end_s, earliest_end_s = 0, 0
  folder.each(function(record)
    if record.phase ~= "measure" then return end
    local error_s = ((record.lag_ms or 0) + (record.stamp_error_ms or 0)) / 1000
    end_s, earliest_end_s = math.max(end_s, record.end_s), math.max(earliest_end_s, record.end_s - error_s)
    for i, counter in ipairs(counters) do
      counter:request(seen[i]:read(record))
    end
  end, function(event)
    for _, counter in ipairs(counters) do
      counter:event(event)
    end
  end)
  local summaries = {}
  for i, counter in ipairs(counters) do
    summaries[i] = counter:summary()
    counter:close()
  end
  return summaries, end_s - earliest_end_s
end

---@param figure Figure
---@param summaries table[] as measured, and the extremes
---@param slowed number the factor by which the noise can have stretched the run
---@return { low: number?, high: number? }?
local function range_of(figure, summaries, slowed)
  local unbounded = UNBOUNDED[figure.path[1]] or figure.base == "session_time"
  if unbounded and figure.stat ~= "count" then return nil end
  local low, high = math.huge, -math.huge
  for _, summary in ipairs(summaries) do
    local value = figures.ranked(summary, figure)
    if not value then return nil end
    low, high = math.min(low, value), math.max(high, value)
  end
  if not figure.stat and figure.unit:find("/s$") then high = high * slowed end
  if figure.unit == "s" or figure.base:find("^cost_") then low = low / slowed end
  return range_shape({
    low = low < math.huge and tidy(low) or nil,
    high = high < math.huge and tidy(high) or nil,
  })
end

---A backlog stands if it dwarfs the noise, and its absence if the load was nearly as high as asked.
---@param summary table
---@param shortfall number
---@return boolean
local function is_overload_settled(summary, shortfall)
  if not summary.overloaded then return not summary.load.scheduled or shortfall <= MAX_LOAD_SHORTFALL end
  local client, latency = summary.client, summary.metrics.e2el_due_ms
  return latency ~= nil and latency.max - latency.min > 4 * (client.lag_ms.p99 + client.stamp_error_ms.p99)
end

---Bounds take a pass over the records, so only a run that is INVALID by noise alone gets them, and only
---if a decision waits.
---@param summary table
---@param extra_figures? Figure[]
---@return boolean
function M.are_needed(summary, extra_figures)
  if summary.verdict.valid or not summary.complete or summary.requests.ok == 0 then return false end
  for _, finding in ipairs(summary.verdict.findings) do
    if not NOISE[finding.cause] then return false end
  end
  return #summary.thresholds > 0 or extra_figures ~= nil
end

---Gives a summary its `bounds`, and tells its thresholds whether they stand.
---@param summary table
---@param folder RunFolder
---@param extra_figures? Figure[]
function M.attach(summary, folder, extra_figures)
  local names = lists.append({}, figures.HEADLINE, STUDIED)
  lists.append(names, lists.pluck(summary.thresholds, "figure"), lists.pluck(extra_figures, "name"))
  local wanted, shortfall = figures.parse_all(names), shortfall_of(summary)
  local summaries, end_error_s = extremes(folder, wanted, shortfall)
  table.insert(summaries, summary)
  local slowed = shortfall / math.max(1 - end_error_s / summary.duration_s, 1e-3)
  summary.bounds = shape({ overload_settled = is_overload_settled(summary, shortfall), figures = {} })
  for _, figure in ipairs(wanted) do
    summary.bounds.figures[figure.name] = range_of(figure, summaries, slowed)
  end
  thresholds.settle(summary)
end

return M
