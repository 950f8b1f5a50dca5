-- What benchlua knows beyond vLLM's figures. It goes to standard error and under one new key, so that
-- nothing which reads vLLM's output meets it.
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local outcomes = require("benchlua.vllm.output.outcomes")
local python = require("benchlua.vllm.output.python")
local spread_of = require("benchlua.vllm.output.figures").spread
local system = require("benchlua.native.system")

local float = python.float

local M = {}

-- A shorter wait in the client is not worth a line.
local NOTABLE_QUEUE_MS = 50

---@param measured VllmMeasured
---@return VllmSpread milliseconds from a request's arrival to its start
local function queue_ms(measured)
  return spread_of(function(add)
    for _, outcome in ipairs((outcomes.split(measured.main))) do
      add(outcome.queue_s * 1000)
    end
  end)
end

---The value of the key `benchlua`.
---@param measured VllmMeasured
---@return VllmObject
function M.own_keys(measured)
  local summary, own = measured.result.summary, python.object()
  local lag = summary.client.lag_ms
  own:set("version", system.version):set("mock", summary.mock):set("salt", measured.result.run.salt)
  own:set("verdict", python.object():set("valid", summary.verdict.valid):set("reasons", summary.verdict.reasons))
  own:set("overloaded", summary.overloaded):set("peak_concurrency", summary.peak_concurrency)
  own:set("peak_output_tokens_per_s", float(summary.throughput.peak_output_tokens_per_s))
  own:set("p99_client_queue_time_ms", float(queue_ms(measured).percentile(99)))
  own:set("p99_send_lag_ms", float(type(lag) == "table" and lag ~= json.null and lag.p99 or nil))
  return own:set("token_source", summary.tokens.source):set("warnings", summary.warnings)
end

---@param measured VllmMeasured
---@param scheduled boolean requests had times of their own, so a wait for a slot is one that users would feel
function M.tell(measured, scheduled)
  local summary = measured.result.summary
  for _, warning in ipairs(summary.warnings) do
    log.warn("%s", warning)
  end
  local waited_ms = scheduled and queue_ms(measured).percentile(99) or 0
  if waited_ms > NOTABLE_QUEUE_MS then
    log.warn("requests waited in the client (p99 %.0f ms); TTFT and E2EL leave that out, as in vLLM", waited_ms)
  end
  if summary.overloaded then log.warn("overloaded: %s", summary.overload_reason) end
  if summary.mock then log.note("these figures are of the built-in simulated server") end
  for _, reason in ipairs(summary.verdict.reasons) do
    log.warn("INVALID: %s", reason)
  end
  if summary.verdict.valid then log.note("VALID: the client did not distort these figures") end
  if measured.result.dir then log.note("results: %s", measured.result.dir) end
end

return M
