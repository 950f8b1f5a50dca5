-- `benchlua bench latency`.
local build = require("benchlua.vllm.scenario.build")
local figures = require("benchlua.vllm.output.figures")
local log = require("benchlua.util.log")
local offline = require("benchlua.vllm.commands.offline")
local python = require("benchlua.vllm.output.python")
local settle = require("benchlua.vllm.settle")

local PERCENTILES = { 10, 25, 50, 75, 90, 99 }

---@param requests VllmOutcome[] those of a batch share an index
---@return number[] seconds from each batch's first send to its last reply
local function batch_latencies(requests)
  local starts, ends, latencies = {}, {}, {}
  for _, request in ipairs(requests) do
    local batch = request.index
    starts[batch] = math.min(starts[batch] or math.huge, request.start_s)
    ends[batch] = math.max(ends[batch] or 0, request.end_s)
    latencies[batch] = ends[batch] - starts[batch]
  end
  return latencies
end

---@param measured VllmMeasured
---@return VllmOfflineReport
local function report_of(measured)
  local latencies = batch_latencies(measured.main)
  local spread = figures.spread(function(add)
    for _, seconds in ipairs(latencies) do
      add(seconds)
    end
  end)
  local lines, percentiles = ("Avg latency: %s seconds\n"):format(python.repr(spread.mean)), python.object()
  for _, percent in ipairs(PERCENTILES) do
    local seconds = spread.percentile(percent)
    lines = lines .. ("%d%% percentile latency: %s seconds\n"):format(percent, python.repr(seconds))
    percentiles:set(tostring(percent), python.float(seconds))
  end
  local mean, all = python.float(spread.mean), python.floats(latencies)
  return {
    lines = lines,
    result = python.object():set("avg_latency", mean):set("latencies", all):set("percentiles", percentiles),
    metrics = python.object():set("latency", all),
    extra = python.object():set("avg_latency", mean):set("percentiles", percentiles),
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
