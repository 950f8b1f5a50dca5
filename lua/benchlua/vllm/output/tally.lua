-- An observer that keeps what vLLM's output needs and the run's summary lacks. vLLM times a request from
-- before its connection is made, and counts its peaks in whole seconds.
local arrivals = require("benchlua.vllm.arrivals")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local round = require("benchlua.record.round")
local samples = require("benchlua.native.samples")

local M = {}

-- Beyond this, a percentile is read from a fine histogram, as the summary's are.
local SAMPLE_BUDGET_BYTES = 32 * 2 ^ 20
local MAX_ERRORS = 10

---@class VllmTally: report.Observer
---@field times table<string, Samples> milliseconds, by the names of --percentile-metrics
---@field columns table<string, any[]> a value for each request, by the keys of --save-detailed
---@field errors { index: integer, message: string }[] of the first requests that failed
---@field warmup_errors { count: integer, first: string? }
---@field probes { start_s: number, e2el_ms: number? }[] those of --probe-request-rate
---@field batches { start_s: number, end_s: number }[] those of `latency`, whose requests share an index
---@field rate_reached_s table<integer, number> when a ramp first had each whole rate
---@field chunks_by_second table<integer, integer>
---@field requests_by_second table<integer, integer>
---@field warned table<string, boolean> the summary's warnings that were shown when they arose
---@field good integer
---@field sequences integer inputs of pooling requests
---@field audio_s number
---@field last_end_s number
---@field has_server_times? boolean
---@field private args VllmArgs
---@field private pool SamplePool
local Tally = { ignores_prompts = true }
Tally.__index = Tally

---@param record Record
---@return string
local function error_of(record)
  if record.ok then return "" end
  local problem = record.error or { message = "not sent: too many requests were in flight" }
  return (problem.kind == "http" and ("HTTP %d: "):format(record.status) or "") .. problem.message
end

---@param ms number?
---@return number|userdata
local function seconds_or_null(ms)
  return ms and round.seconds(ms / 1000) or json.null
end

---@param counts table<integer, integer>
---@param at_s number
local function count_at(counts, at_s)
  local second = math.floor(at_s)
  counts[second] = (counts[second] or 0) + 1
end

---vLLM's limits leave out the wait in the client, which the shared judgement counts, and take in the connection.
---@param seen Observation
---@param limits_ms table<string, number>
---@return boolean
local function is_good(seen, limits_ms)
  local record, slo = seen.record, {}
  local slack_ms = (record.pacing == "schedule" and seen.wait_ms or 0) - (record.connect_ms or 0)
  for metric, limit_ms in pairs(limits_ms) do
    slo[metric] = (limit_ms + (metric == "tpot" and 0 or slack_ms)) / 1000
  end
  return seen:meets(slo)
end

---@private
---@param seen Observation
---@param start_s number
---@param queue_ms number
function Tally:add_success(seen, start_s, queue_ms)
  local times, connect_ms = self.times, seen.record.connect_ms or 0
  local e2el_ms = connect_ms + (seen.e2el_ms or (seen.record.end_s - seen.record.sent_s) * 1000)
  if seen.ttft_ms then times.ttft:add(connect_ms + seen.ttft_ms) end
  times.e2el:add(e2el_ms)
  times.client_queue_time:add(queue_ms)
  times.e2el_including_client_queue:add(queue_ms + e2el_ms)
  self.pool:trim()
  if self.args.limits_ms and is_good(seen, self.args.limits_ms) then self.good = self.good + 1 end
  local at_s = seen.first_content_s --[[@as number]]
  count_at(self.chunks_by_second, at_s)
  for i = 0, seen.gaps_ms.count - 1 do
    at_s = at_s + seen.gaps_ms.values[i] / 1000
    count_at(self.chunks_by_second, at_s)
  end
  for second = math.floor(math.max(start_s, 0)), start_s + e2el_ms / 1000 do
    count_at(self.requests_by_second, second)
  end
end

---@private
---@param record Record
function Tally:add_failure(record)
  table.insert(self.errors, { index = record.index, message = error_of(record) })
  lists.sort_by(self.errors, "index")
  self.errors[MAX_ERRORS + 1] = nil
end

---@private
---@param record Record
---@param start_s number
---@param queue_ms number
function Tally:add_details(record, start_s, queue_ms)
  local columns, i, server_ms = self.columns, record.index, record.server_ms or {}
  local connect_ms = record.connect_ms or 0
  columns.start_times[i], columns.queue_times[i] = start_s, seconds_or_null(queue_ms)
  columns.ttfts[i] = seconds_or_null(record.ttft_ms and connect_ms + record.ttft_ms or 0)
  columns.latencies[i] = seconds_or_null(record.e2el_ms and connect_ms + record.e2el_ms or 0)
  columns.errors[i], columns.itls[i], columns.end_times[i] = error_of(record), {}, record.end_s
  for j, gap_ms in ipairs(record.itl_ms or {}) do
    columns.itls[i][j] = round.seconds(gap_ms / 1000)
  end
  columns.generated_texts[i] = columns.generated_texts[i] or ""
  columns.server_queue_times[i] = seconds_or_null(server_ms.queue)
  columns.server_ttfts[i] = seconds_or_null(server_ms.prefill)
  self.has_server_times = self.has_server_times or server_ms.queue ~= nil
end

---@param seen Observation
function Tally:request(seen)
  local record, args = seen.record, self.args
  if record.phase == "warmup" and record.error then
    self.warmup_errors =
      { count = self.warmup_errors.count + 1, first = self.warmup_errors.first or error_of(record) }
  end
  if not seen.measured or record.cancelled then return end
  local connect_ms = record.connect_ms or 0
  local start_s = record.sent_s and record.sent_s - connect_ms / 1000 or record.due_s
  if seen.workload == "probes" then
    return table.insert(
      self.probes,
      { start_s = start_s, e2el_ms = seen.e2el_ms and connect_ms + seen.e2el_ms }
    )
  end
  -- Without a schedule every request arrives at the start, though ours are due when a slot frees.
  local queue_ms = math.max(0, round.to_ms(start_s - (record.pacing == "schedule" and record.due_s or 0)))
  self.last_end_s = math.max(self.last_end_s, record.end_s)
  if record.ok then
    self:add_success(seen, start_s, queue_ms)
  else
    self:add_failure(record)
  end
  if args.batch_size then
    local batch = self.batches[record.index] or { start_s = start_s, end_s = 0 }
    self.batches[record.index] =
      { start_s = math.min(batch.start_s, start_s), end_s = math.max(batch.end_s, record.end_s) }
  end
  local detailed = args.save_detailed or args.plot_timeline and record.index <= M.TIMELINE_ROWS
  if detailed then self:add_details(record, start_s, queue_ms) end
  if detailed or args.plot_dataset_stats then
    local input_lens = self.columns.input_lens
    input_lens[record.index] = record.input_tokens or input_lens[record.index] or 0
    self.columns.output_lens[record.index] = record.ok and record.output_tokens or 0
  end
end

---Takes what only the request and the reply's text tell. The side probes are no items, so have no `total`.
---@param record Record
---@param reply benchlua.Reply
---@param request table
function Tally:reply(record, reply, request)
  if record.phase ~= "measure" or not request.total then return end
  local args, i = self.args, record.index
  if record.ok then
    self.sequences = self.sequences + (request.sequences or 1)
    self.audio_s = self.audio_s + (request.audio_seconds or 0)
  end
  if args.save_detailed then self.columns.generated_texts[i] = reply.text or "" end
  if args.save_detailed or args.plot_dataset_stats then
    self.columns.input_lens[i] = record.input_tokens or request.input_tokens or 0
  end
  if args.ramp then
    local rate = math.floor(arrivals.ramp_rate(args.ramp, i, request.total))
    self.rate_reached_s[rate] = math.min(self.rate_reached_s[rate] or math.huge, record.due_s)
  end
end

---@param event table
function Tally:event(event)
  if event.type == "warning" then self.warned[event.message] = true end
end

---Beyond this many requests, a browser draws the timeline slowly and shows nothing more.
M.TIMELINE_ROWS = 2000

---@param make fun(): any
---@return table map that makes a value when a key is first read
local function on_demand(make)
  local function add(map, key)
    map[key] = make()
    return map[key]
  end
  return setmetatable({}, { __index = add })
end

---@param args VllmArgs
---@return VllmTally
function M.new(args)
  local pool = samples.pool(SAMPLE_BUDGET_BYTES)
  local tally = { args = args, pool = pool, good = 0, sequences = 0, audio_s = 0, last_end_s = 0 }
  tally.errors, tally.warmup_errors, tally.probes, tally.warned = {}, { count = 0 }, {}, {}
  tally.rate_reached_s, tally.chunks_by_second, tally.requests_by_second, tally.batches = {}, {}, {}, {}
  tally.times = on_demand(function()
    return pool:samples()
  end)
  tally.columns = on_demand(function()
    return {}
  end)
  return setmetatable(tally, Tally)
end

return M
