-- The figures of `vllm bench serve`, by its definitions and under its keys, in its order.
local arrivals = require("benchlua.vllm.arrivals")
local distribution = require("benchlua.metrics.distribution")
local json = require("benchlua.util.json")
local outcomes = require("benchlua.vllm.output.outcomes")
local python = require("benchlua.vllm.output.python")
local samples = require("benchlua.native.samples")

local column, total, float, floats = outcomes.column, outcomes.total, python.float, python.floats

local M = {}

---@class VllmRun what one `serve` measured
---@field main VllmOutcome[] in order of arrival
---@field probes VllmOutcome[]
---@field duration_s number
---@field start_unix_s number
---@field start_clock_s number the start on the monotonic clock
---@field generates boolean

---@param outcome VllmOutcome
---@return number? seconds
local function tpot_of(outcome)
  if outcome.ttft_s and outcome.output_tokens > 1 then
    return (outcome.latency_s - outcome.ttft_s) / (outcome.output_tokens - 1)
  end
end

---@param field string
---@return fun(outcome: VllmOutcome): number?
local function field_of(field)
  return function(outcome)
    return outcome[field]
  end
end

---@param outcome VllmOutcome
---@return number
local function queued_latency_of(outcome)
  return outcome.queue_s + outcome.latency_s
end

-- The blocks that --percentile-metrics chooses from. `needs` names a condition in add_blocks.
-- stylua: ignore
M.BLOCKS = {
  { name = "ttft", label = "TTFT", title = "Time to First Token", needs = "tokens", of = field_of("ttft_s") },
  { name = "tpot", label = "TPOT", title = "Time per Output Token (excl. 1st token)", needs = "tokens",
    of = tpot_of },
  { name = "itl", label = "ITL", title = "Inter-token Latency", needs = "tokens" },
  { name = "e2el", label = "E2EL", title = "End-to-end Latency", of = field_of("latency_s") },
  { name = "client_queue_time", label = "Client Queue Time", title = "Client-side Queueing", needs = "cap",
    of = field_of("queue_s") },
  { name = "e2el_including_client_queue", label = "E2EL incl. Client Queue",
    title = "Queue-inclusive End-to-end Latency", needs = "cap and rate", of = queued_latency_of },
}

---@param percentile number
---@return string word such as "99" or "99.9"
function M.percentile_word(percentile)
  return (python.repr(percentile):gsub("%.0$", ""))
end

---@class VllmSpread
---@field mean number
---@field std number
---@field percentile fun(percent: number): number

---Exact statistics, all 0 without samples.
---@param fill fun(add: fun(value: number))
---@return VllmSpread
function M.spread(fill)
  -- The pool is never trimmed, so its budget does not apply.
  local pool = samples.pool(0)
  local kept = { pool = pool, set = pool:samples() }
  fill(function(value)
    kept.set:add(value)
  end)
  if kept.set:moments().count == 0 then kept.set:add(0) end
  local moments = kept.set:moments()
  local function at_rank(rank)
    return kept.set:at_rank(rank)
  end
  local function percentile(percent)
    return distribution.percentile(at_rank, moments.count, percent)
  end
  return { mean = moments.mean, std = moments.std, percentile = percentile }
end

---@param succeeded VllmOutcome[]
---@param seconds_of? fun(outcome: VllmOutcome): number? without it, the gaps between chunks
---@return VllmSpread milliseconds
local function spread_ms(succeeded, seconds_of)
  return M.spread(function(add)
    for _, outcome in ipairs(succeeded) do
      local seconds = seconds_of and seconds_of(outcome)
      if seconds then add(seconds * 1000) end
      for i = 1, seconds_of and 0 or #outcome.itl_ms do
        add(outcome.itl_ms[i])
      end
    end
  end)
end

---@param succeeded VllmOutcome[]
---@param limits_ms table<string, number>
---@return integer
local function count_good(succeeded, limits_ms)
  local good = 0
  for _, outcome in ipairs(succeeded) do
    -- Where no first token can be seen, it came with the whole reply.
    local ttft_s = outcome.ttft_s or outcome.latency_s
    local seconds, met = { ttft = ttft_s, tpot = tpot_of(outcome) or 0, e2el = outcome.latency_s }, true
    for metric, limit_ms in pairs(limits_ms) do
      met = met and seconds[metric] <= limit_ms / 1000
    end
    good = good + (met and 1 or 0)
  end
  return good
end

---vLLM's peaks, kept so that results compare: chunks in a whole second, and requests that touch one.
---@param succeeded VllmOutcome[]
---@return integer chunks
---@return integer requests
local function bucket_peaks(succeeded)
  local origin_s, chunks, requests = math.huge, {}, {}
  for _, outcome in ipairs(succeeded) do
    origin_s = math.min(origin_s, outcome.start_s)
  end
  local function count(buckets, at_s)
    local second = math.floor(at_s)
    buckets[second] = (buckets[second] or 0) + 1
    return buckets[second]
  end
  local most_chunks, most_requests = 0, 0
  for _, outcome in ipairs(succeeded) do
    local start_s = outcome.start_s - origin_s
    local at_s = start_s + (outcome.ttft_s or outcome.latency_s)
    for i = 0, #outcome.itl_ms do
      at_s = at_s + (outcome.itl_ms[i] or 0) / 1000
      most_chunks = math.max(most_chunks, count(chunks, at_s))
    end
    for second = math.floor(start_s), math.floor(start_s + outcome.latency_s) do
      most_requests = math.max(most_requests, count(requests, second))
    end
  end
  return most_chunks, most_requests
end

---@param result VllmObject
---@param run VllmRun
local function add_details(result, run)
  local main = run.main
  result:set("input_lens", column(main, "input_tokens"))
  if run.generates then
    result:set("output_lens", column(main, "output_tokens"))
    result:set("ttfts", floats(column(main, "ttft_s", 0))):set("itls", outcomes.gaps(main))
  end
  result:set("latencies", floats(column(main, "latency_s")))
  if run.generates then
    local starts = {}
    for i, outcome in ipairs(main) do
      starts[i] = run.start_clock_s + outcome.start_s
    end
    result:set("start_times", floats(starts))
  end
  result:set("queue_times", floats(column(main, "queue_s")))
  if run.generates then result:set("generated_texts", column(main, "text", "")) end
  result:set("errors", column(main, "error"))
end

---@param result VllmObject
---@param main VllmOutcome[]
local function add_server_times(result, main)
  for _, outcome in ipairs(main) do
    if outcome.server_queue_s or outcome.server_ttft_s then
      result:set("server_queue_times", floats(column(main, "server_queue_s", json.null)))
      result:set("server_ttfts", floats(column(main, "server_ttft_s", json.null)))
      return
    end
  end
end

---@param result VllmObject
---@param run VllmRun
---@param succeeded VllmOutcome[]
---@param args VllmArgs
local function add_totals(result, run, succeeded, args)
  local function per_second(amount)
    return float(run.duration_s > 0 and amount / run.duration_s or 0)
  end
  local input, output = total(succeeded, "input_tokens"), total(succeeded, "output_tokens")
  result:set("duration", float(run.duration_s)):set("completed", #succeeded)
  if run.generates then
    result:set("failed", #run.main - #succeeded):set("total_input_tokens", input)
    result:set("total_output_tokens", output):set("request_throughput", per_second(#succeeded))
    result:set("request_goodput", args.limits_ms and per_second(count_good(succeeded, args.limits_ms)))
    result:set("output_throughput", per_second(output))
  else
    local sequences = total(succeeded, "sequences")
    result:set("total_input_tokens", input):set("total_input_sequences", sequences)
    result:set("request_throughput", per_second(#succeeded))
    result:set("input_sequence_throughput", per_second(sequences))
  end
  result:set("total_token_throughput", per_second(input + output))
  if args.save_detailed then add_details(result, run) end
  if run.generates then
    local chunks, requests = bucket_peaks(succeeded)
    result:set("max_output_tokens_per_s", float(chunks)):set("max_concurrent_requests", requests)
    result:set("rtfx", per_second(total(succeeded, "audio_s")))
  end
  if args.save_detailed then add_server_times(result, run.main) end
end

---@param result VllmObject
---@param probes VllmOutcome[]
local function add_probes(result, probes)
  local succeeded, failed = outcomes.split(probes)
  local spread = spread_ms(succeeded, field_of("latency_s"))
  result:set("probe_completed", #succeeded):set("probe_failed", #failed)
  result:set("probe_median_e2el_ms", float(spread.percentile(50)))
  result:set("probe_p99_e2el_ms", float(spread.percentile(99)))
  result:set("probe_max_e2el_ms", float(spread.percentile(100)))
end

---The moment at which a ramp reached each whole rate.
---@param run VllmRun
---@param ramp VllmRamp
---@return VllmObject[]
local function rate_changes(run, ramp)
  local events = {}
  local function reach(rate, at_s)
    local unix_s = run.start_unix_s + at_s
    local timestamp = os.date("%Y-%m-%dT%H:%M:%S", math.floor(unix_s)) .. (".%06d"):format(unix_s % 1 * 1e6)
    while ramp.from + #events <= rate do
      events[#events + 1] = python.object():set("rps", ramp.from + #events):set("timestamp", timestamp)
    end
  end
  reach(ramp.from, 0)
  for i, outcome in ipairs(run.main) do
    reach(arrivals.ramp_rate(ramp, i, #run.main), outcome.start_s - outcome.queue_s)
  end
  return events
end

---Everything up to the server's counters.
---@param run VllmRun
---@param args VllmArgs
---@return VllmObject
function M.totals(run, args)
  local result = python.object()
  add_totals(result, run, outcomes.split(run.main), args)
  if #run.probes > 0 then add_probes(result, run.probes) end
  if args.ramp then result:set("rps_change_events", rate_changes(run, args.ramp)) end
  return result
end

---@param result VllmObject
---@param run VllmRun
---@param args VllmArgs
function M.add_blocks(result, run, args)
  local succeeded = outcomes.split(run.main)
  local conditions = {
    tokens = run.generates and not args.skip_tokenizer_init,
    cap = args.max_concurrency,
    ["cap and rate"] = args.max_concurrency and args.request_rate < math.huge,
  }
  for _, block in ipairs(M.BLOCKS) do
    if args.blocks[block.name] and (not block.needs or conditions[block.needs]) then
      local spread, suffix = spread_ms(succeeded, block.of), ("_%s_ms"):format(block.name)
      result:set("mean" .. suffix, float(spread.mean)):set("median" .. suffix, float(spread.percentile(50)))
      result:set("std" .. suffix, float(spread.std))
      for _, percent in ipairs(args.metric_percentiles) do
        result:set("p" .. M.percentile_word(percent) .. suffix, float(spread.percentile(percent)))
      end
    end
  end
end

return M
