-- What benchlua knows beyond vLLM's figures. It goes to standard error and under one new key, so that
-- nothing which reads vLLM's output meets it.
local log = require("benchlua.util.log")
local outcomes = require("benchlua.vllm.output.outcomes")
local python = require("benchlua.vllm.output.python")
local respell = require("benchlua.vllm.spelling")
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

---@param measured VllmMeasured
---@param args VllmArgs
---@return string[] reasons why the run is INVALID
local function reasons_of(measured, args)
  local reasons = {}
  for _, finding in ipairs(measured.result.summary.verdict.findings) do
    -- The pause between two batches is in no figure of `latency`.
    if not (args.batch_size and finding.cause == "empty_slots") then
      reasons[#reasons + 1] = respell(finding.message .. " " .. finding.cure)
    end
  end
  return reasons
end

---The value of the key `benchlua`.
---@param measured VllmMeasured
---@param args VllmArgs
---@return VllmObject
function M.own_keys(measured, args)
  local summary, reasons, warnings = measured.result.summary, reasons_of(measured, args), {}
  for i, warning in ipairs(summary.warnings) do
    warnings[i] = respell(warning)
  end
  local own, lag = python.object(), summary.client.lag_ms
  own:set("version", system.version):set("mock", summary.mock):set("salt", measured.result.run.salt)
  own:set("verdict", python.object():set("valid", #reasons == 0):set("reasons", reasons))
  own:set("overloaded", summary.overloaded):set("peak_concurrency", summary.peak_concurrency)
  own:set("peak_output_tokens_per_s", float(summary.throughput.peak_output_tokens_per_s))
  if not args.batch_size then
    own:set("p99_client_queue_time_ms", float(queue_ms(measured).percentile(99)))
  end
  own:set("p99_send_lag_ms", float(type(lag) == "table" and lag.p99 or nil))
  return own:set("token_source", summary.tokens.source):set("warnings", warnings)
end

---@param measured VllmMeasured
---@param args VllmArgs
function M.tell(measured, args)
  local summary, reasons = measured.result.summary, reasons_of(measured, args)
  for _, warning in ipairs(summary.warnings) do
    if not measured.warned[warning] then log.warn("%s", respell(warning)) end
  end
  -- Without a schedule, waiting for a slot is the design and not a delay that users would feel.
  local waited_ms = args.scheduled and queue_ms(measured).percentile(99) or 0
  if waited_ms > NOTABLE_QUEUE_MS then
    log.warn(
      "requests waited in the client (p99 %.0f ms); TTFT and E2EL leave that out, as in vLLM",
      waited_ms
    )
  end
  if summary.overloaded then log.warn("overloaded: %s", summary.overload_reason) end
  if summary.mock then log.note("these figures are of the built-in simulated server") end
  local peak_per_s = summary.throughput.peak_output_tokens_per_s
  if measured.generates and type(peak_per_s) == "number" then
    log.note("true peaks: %d requests at once, %.0f output tokens/s", summary.peak_concurrency, peak_per_s)
  end
  for _, reason in ipairs(reasons) do
    log.warn("INVALID: %s", reason)
  end
  if #reasons == 0 then log.note("VALID: the client did not distort these figures") end
  if measured.result.dir then log.note("results: %s", measured.result.dir) end
end

return M
