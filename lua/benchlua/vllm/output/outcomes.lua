-- Turns the runner's records into requests as vLLM sees them: timed from before the connection, in seconds.
local python = require("benchlua.vllm.output.python")

local M = {}

---@class VllmOutcome
---@field index integer
---@field ok boolean
---@field start_s number when it had its slot and began to connect, from the start of the load
---@field end_s number
---@field queue_s number from its arrival to start_s
---@field latency_s number
---@field ttft_s? number absent where no first token can be seen
---@field itl_ms number[]
---@field input_tokens integer
---@field output_tokens integer 0 if it failed
---@field sequences integer inputs in a pooling request
---@field audio_s number
---@field error string
---@field text? string
---@field server_queue_s? number
---@field server_ttft_s? number

---@class VllmOutcomes
---@field main VllmOutcome[]
---@field probes VllmOutcome[] those of --probe-request-rate
---@field warmup_failures { error: string }[]
---@field keep_text boolean
local Outcomes = {}
Outcomes.__index = Outcomes

local NO_GAPS = {}

---@param keep_text? boolean
---@return VllmOutcomes
function M.new(keep_text)
  return setmetatable(
    { main = {}, probes = {}, warmup_failures = {}, keep_text = keep_text == true },
    Outcomes
  )
end

---@param record table
---@return string
local function error_of(record)
  if record.ok then return "" end
  local problem = record.error or { message = "not sent: too many requests were in flight" }
  return (problem.kind == "http" and ("HTTP %d: "):format(record.status) or "") .. problem.message
end

---@param ms any
---@return number?
local function seconds(ms)
  return type(ms) == "number" and ms / 1000 or nil
end

---The runner's `on_reply`.
---@param record table a line of requests.jsonl
---@param reply? table
---@param request? table
function Outcomes:add(record, reply, request)
  if record.phase == "warmup" and record.error then
    table.insert(self.warmup_failures, { error = error_of(record) })
  end
  if record.phase ~= "measure" or record.cancelled then return end
  reply, request = reply or {}, request or {}
  local connect_s = (record.connect_ms or 0) / 1000
  local start_s = record.sent_s and record.sent_s - connect_s or record.due_s
  local end_s = record.end_s or start_s
  local state = reply.state or {}
  local from_server = state.server_metrics or {}
  local list = record.tags and record.tags.workload == "probes" and self.probes or self.main
  list[#list + 1] = {
    index = record.index,
    ok = record.ok == true,
    start_s = start_s,
    end_s = end_s,
    -- Without a schedule every request arrives at the start, though ours are due when a slot frees.
    queue_s = math.max(0, start_s - (record.pacing == "schedule" and record.due_s or 0)),
    latency_s = record.e2el_ms and record.e2el_ms / 1000 + connect_s or record.ok and end_s - start_s or 0,
    ttft_s = record.ttft_ms and record.ttft_ms / 1000 + connect_s,
    itl_ms = record.itl_ms or NO_GAPS,
    input_tokens = record.input_tokens or request.input_tokens or 0,
    output_tokens = record.ok and record.output_tokens or 0,
    sequences = request.sequences or 1,
    audio_s = request.audio_seconds or 0,
    error = error_of(record),
    text = self.keep_text and reply.text or nil,
    server_queue_s = seconds(from_server.queue_time_ms),
    server_ttft_s = seconds(from_server.time_to_first_token_ms),
  }
end

---Puts the main requests in order of arrival, and on vLLM's clock.
---@param first_gap_s number how long that clock ran before the first arrival
---@return number duration_s from the start of that clock to the last end
function Outcomes:close(first_gap_s)
  table.sort(self.main, function(a, b)
    return a.index < b.index
  end)
  local duration_s = 0
  for _, outcome in ipairs(self.main) do
    outcome.start_s, outcome.end_s = outcome.start_s + first_gap_s, outcome.end_s + first_gap_s
    duration_s = math.max(duration_s, outcome.end_s)
  end
  -- A probe is handed over a little ahead of its time, so the last may find the server idle.
  while #self.probes > 1 and self.probes[#self.probes].start_s + first_gap_s > duration_s do
    table.remove(self.probes)
  end
  return duration_s
end

---One value for each request, failures included.
---@param outcomes VllmOutcome[]
---@param field string
---@param missing any stands in for nil
---@return any[]
function M.column(outcomes, field, missing)
  local column = {}
  for i, outcome in ipairs(outcomes) do
    column[i] = outcome[field] or missing
  end
  return column
end

---@param outcomes VllmOutcome[]
---@return table gaps for each request, in seconds
function M.gaps(outcomes)
  local all = {}
  for i, outcome in ipairs(outcomes) do
    all[i] = {}
    for j, gap_ms in ipairs(outcome.itl_ms) do
      -- Through whole microseconds, so that the file shows 0.020013 and not 0.020013000000000003.
      all[i][j] = math.floor(gap_ms * 1000 + 0.5) / 1e6
    end
  end
  return python.floats(all)
end

---@param outcomes VllmOutcome[]
---@return VllmOutcome[] succeeded
---@return VllmOutcome[] failed
function M.split(outcomes)
  local succeeded, failed = {}, {}
  for _, outcome in ipairs(outcomes) do
    table.insert(outcome.ok and succeeded or failed, outcome)
  end
  return succeeded, failed
end

---@param outcomes VllmOutcome[]
---@param field string
---@return number
function M.total(outcomes, field)
  local total = 0
  for _, outcome in ipairs(outcomes) do
    total = total + outcome[field]
  end
  return total
end

return M
