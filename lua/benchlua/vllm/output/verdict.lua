-- What benchlua knows beyond vLLM's figures. It goes to standard error and under one new key, so that
-- nothing which reads vLLM's output meets it.
local distribution = require("benchlua.metrics.distribution")
local log = require("benchlua.util.log")
local python = require("benchlua.vllm.output.python")
local soundness = require("benchlua.metrics.soundness")
local system = require("benchlua.native.system")

local M = {}

-- A shorter wait in the client is not worth a line.
local NOTABLE_QUEUE_MS = 50

-- The verdict's own hints speak of a scenario and of `benchlua run`. These replace them, by the finding's cause.
local WORKERS = "split the load with --emit-scenario and `benchlua run --workers`."
local MORE_CPU = "Run the client on an idle machine, or " .. WORKERS
local HINTS = {
  stall = MORE_CPU,
  stamps = MORE_CPU,
  queue = MORE_CPU,
  empty_slots = MORE_CPU,
  lag = "Run the client on an idle machine, open TLS connections first with --num-warmups, or " .. WORKERS,
  descriptors = "Raise the hard limit (ulimit -n), or " .. WORKERS,
}

---@param run VllmRun
---@return number milliseconds from a request's arrival to its start
local function queue_p99_ms(run)
  return (distribution.describe(run.tally.times.client_queue_time, { 99 }) or {}).p99 or 0
end

---@param run VllmRun
---@param args VllmArgs
---@return string[] reasons why the run is INVALID
local function reasons_of(run, args)
  local reasons = {}
  for _, finding in ipairs(run.result.summary.verdict.findings) do
    -- The pause between two batches is in no figure of `latency`.
    if not (args.batch_size and finding.cause == "empty_slots") then
      reasons[#reasons + 1] = finding.message .. " " .. (HINTS[finding.cause] or finding.cure)
    end
  end
  return reasons
end

---The value of the key `benchlua`.
---@param run VllmRun
---@param args VllmArgs
---@return VllmObject
function M.own_keys(run, args)
  local summary, reasons, own = run.result.summary, reasons_of(run, args), python.object()
  own:set("version", system.version):set("mock", summary.mock):set("salt", run.result.run.salt)
  own:set("verdict", python.object():set("valid", #reasons == 0):set("reasons", reasons))
  own:set("overloaded", summary.overloaded):set("peak_concurrency", summary.peak_concurrency)
  own:float("peak_output_tokens_per_s", summary.throughput.peak_output_tokens_per_s)
  if not args.batch_size then own:float("p99_client_queue_time_ms", queue_p99_ms(run)) end
  own:float("p99_send_lag_ms", (summary.client.lag_ms or {}).p99)
  return own
    :set("token_source", summary.tokens.source)
    :set("warnings", summary.warnings)
    :set("unsound", (soundness.marked(run.figures)))
end

---@param run VllmRun
---@param args VllmArgs
function M.tell(run, args)
  local summary, reasons = run.result.summary, reasons_of(run, args)
  for _, warning in ipairs(summary.warnings) do
    if not run.tally.warned[warning] then log.warn("%s", warning) end
  end
  -- Without a schedule, waiting for a slot is the design and not a delay that users would feel.
  local waited_ms = args.scheduled and queue_p99_ms(run) or 0
  if waited_ms > NOTABLE_QUEUE_MS then
    log.warn(
      "requests waited in the client (p99 %.0f ms); TTFT and E2EL leave that out, as in vLLM",
      waited_ms
    )
  end
  if summary.overloaded then log.warn("overloaded: %s", summary.overload_reason) end
  if summary.mock then log.note("these figures are of the built-in simulated server") end
  local peak_per_s = summary.throughput.peak_output_tokens_per_s
  if run.generates and peak_per_s then
    log.note("true peaks: %d requests at once, %.0f output tokens/s", summary.peak_concurrency, peak_per_s)
  end
  for _, reason in ipairs(reasons) do
    log.warn("INVALID: %s", reason)
  end
  if #reasons == 0 then log.note("VALID: the client did not distort these figures") end
  if run.result.dir then log.note("results: %s", run.result.dir) end
end

return M
