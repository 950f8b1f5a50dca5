-- `benchlua bench latency`.
local build = require("benchlua.vllm.scenario.build")
local distribution = require("benchlua.metrics.distribution")
local log = require("benchlua.util.log")
local offline = require("benchlua.vllm.commands.offline")
local python = require("benchlua.vllm.output.python")
local settle = require("benchlua.vllm.settle")

local PERCENTILES = { 10, 25, 50, 75, 90, 99 }

---@param run VllmRun
---@return VllmOfflineReport
local function report_of(run)
  local latencies, times = {}, run.tally.times.batches
  for i, batch in ipairs(run.tally.batches) do
    latencies[i] = batch.end_s - batch.start_s
    times:add(latencies[i])
  end
  local spread = distribution.describe(times, PERCENTILES) --[[@as table]]
  local lines, percentiles = ("Avg latency: %s seconds\n"):format(python.repr(spread.mean)), python.object()
  for _, percent in ipairs(PERCENTILES) do
    local seconds = spread[distribution.key(percent)]
    lines = lines .. ("%d%% percentile latency: %s seconds\n"):format(percent, python.repr(seconds))
    percentiles:float(tostring(percent), seconds)
  end
  local result = python.object():float("avg_latency", spread.mean):float("latencies", latencies)
  return {
    lines = lines,
    result = result:set("percentiles", percentiles),
    metrics = python.object():set("latency", latencies),
    extra = python.object():extend(result, { "avg_latency", "percentiles" }),
  }
end

local function profiled_only()
  log.note("as in vLLM, --profile runs one batch and gives no figures")
end

---@param args VllmArgs
---@return integer exit_code
return function(args)
  settle.latency(args)
  return offline(args, build.batches(args), args.profile and profiled_only or report_of)
end
