-- The result of `vllm bench serve`, under its keys and in its order, read from the run's summary and the tally.
local distribution = require("benchlua.metrics.distribution")
local lists = require("benchlua.util.lists")
local python = require("benchlua.vllm.output.python")

local M = {}

-- The blocks that --percentile-metrics chooses from. `needs` names a condition in add_blocks, and `shared`
-- the summary's distribution, where vLLM's definition is the same.
-- stylua: ignore
M.BLOCKS = {
  { name = "ttft", label = "TTFT", title = "Time to First Token", needs = "tokens" },
  { name = "tpot", label = "TPOT", title = "Time per Output Token (excl. 1st token)", needs = "tokens",
    shared = "tpot_ms" },
  { name = "itl", label = "ITL", title = "Inter-token Latency", needs = "tokens", shared = "itl_ms" },
  { name = "e2el", label = "E2EL", title = "End-to-end Latency" },
  { name = "client_queue_time", label = "Client Queue Time", title = "Client-side Queueing", needs = "cap" },
  { name = "e2el_including_client_queue", label = "E2EL incl. Client Queue",
    title = "Queue-inclusive End-to-end Latency", needs = "cap and rate" },
}

local DETAILS = { "ttfts", "itls", "latencies", "start_times", "queue_times", "generated_texts" }
local POOLING_DETAILS = { "latencies", "queue_times" }

---@param percentile number
---@return string word such as "99" or "99.9"
function M.percentile_word(percentile)
  return (python.repr(percentile):gsub("%.0$", ""))
end

---@param counts table<integer, integer>
---@return integer
local function highest(counts)
  local most = 0
  for _, count in pairs(counts) do
    most = math.max(most, count)
  end
  return most
end

---@param result VllmObject
---@param run VllmRun
local function add_details(result, run)
  local columns = run.tally.columns
  local starts = lists.map(columns.start_times, function(start_s)
    return run.start_clock_s + start_s
  end)
  result:set("input_lens", columns.input_lens)
  if run.generates then result:set("output_lens", columns.output_lens) end
  for _, key in ipairs(run.generates and DETAILS or POOLING_DETAILS) do
    result:float(key, key == "start_times" and starts or columns[key])
  end
  result:set("errors", columns.errors)
end

---@param result VllmObject
---@param tally VllmTally
local function add_probes(result, tally)
  local completed, failed, times = 0, 0, tally.times.probes
  for i, probe in ipairs(tally.probes) do
    -- A probe is handed over a little ahead of its time, so the last may find the server idle.
    if i > 1 and probe.start_s > tally.last_end_s then break end
    if probe.e2el_ms then times:add(probe.e2el_ms) end
    completed, failed = completed + (probe.e2el_ms and 1 or 0), failed + (probe.e2el_ms and 0 or 1)
  end
  local e2el = distribution.describe(times, { 50, 99 }) or {}
  result:set("probe_completed", completed):set("probe_failed", failed)
  result:float("probe_median_e2el_ms", e2el.p50 or 0):float("probe_p99_e2el_ms", e2el.p99 or 0)
  result:float("probe_max_e2el_ms", e2el.max or 0)
end

---The moment at which a ramp reached each whole rate.
---@param run VllmRun
---@param ramp VllmRamp
---@return VllmObject[]
local function rate_changes(run, ramp)
  local events, at_s = {}, nil
  for rate = ramp.to, ramp.from, -1 do
    at_s = rate == ramp.from and -run.first_gap_s or run.tally.rate_reached_s[rate] or at_s
    local unix_s = run.start_unix_s + (at_s or 0)
    local timestamp = os.date("%Y-%m-%dT%H:%M:%S", math.floor(unix_s)) .. (".%06d"):format(unix_s % 1 * 1e6)
    events[rate - ramp.from + 1] = at_s and python.object():set("rps", rate):set("timestamp", timestamp)
  end
  return events
end

---Everything up to the server's counters.
---@param run VllmRun
---@param args VllmArgs
---@return VllmObject
function M.totals(run, args)
  local result = python.object()
  local tally, completed, tokens = run.tally, run.figures.requests.ok, run.figures.tokens
  local function rate(key, amount)
    result:float(key, amount and (run.duration_s > 0 and amount / run.duration_s or 0))
  end
  result:float("duration", run.duration_s):set("completed", completed)
  if run.generates then
    result:set("failed", run.failed):set("total_input_tokens", tokens.input)
    result:set("total_output_tokens", tokens.output)
    rate("request_throughput", completed)
    rate("request_goodput", args.limits_ms and tally.good)
    rate("output_throughput", tokens.output)
  else
    result:set("total_input_tokens", tokens.input):set("total_input_sequences", tally.sequences)
    rate("request_throughput", completed)
    rate("input_sequence_throughput", tally.sequences)
  end
  rate("total_token_throughput", tokens.input + tokens.output)
  if args.save_detailed then add_details(result, run) end
  if run.generates then
    result:float("max_output_tokens_per_s", highest(tally.chunks_by_second))
    result:set("max_concurrent_requests", highest(tally.requests_by_second))
    rate("rtfx", tally.audio_s)
  end
  if args.save_detailed and tally.has_server_times then
    result:float("server_queue_times", tally.columns.server_queue_times)
    result:float("server_ttfts", tally.columns.server_ttfts)
  end
  if tally.probes[1] then add_probes(result, tally) end
  if args.ramp then result:set("rps_change_events", rate_changes(run, args.ramp)) end
  return result
end

---@param result VllmObject
---@param run VllmRun
---@param args VllmArgs
function M.add_blocks(result, run, args)
  local conditions = {
    tokens = run.generates and not args.skip_tokenizer_init,
    cap = args.max_concurrency,
    ["cap and rate"] = args.max_concurrency and args.request_rate < math.huge,
  }
  for _, block in ipairs(M.BLOCKS) do
    if lists.contains(args.blocks, block.name) and (not block.needs or conditions[block.needs]) then
      local described = run.figures.metrics[block.shared or false]
        or distribution.describe(run.tally.times[block.name], { 50, unpack(args.metric_percentiles) })
      local function add(word, statistic)
        result:float(("%s_%s_ms"):format(word, block.name), described and described[statistic] or 0)
      end
      add("mean", "mean")
      add("median", "p50")
      add("std", "std")
      for _, percent in ipairs(args.metric_percentiles) do
        add("p" .. M.percentile_word(percent), distribution.key(percent))
      end
    end
  end
end

return M
