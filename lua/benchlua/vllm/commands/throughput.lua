-- `benchlua bench throughput`.
local build = require("benchlua.vllm.scenario.build")
local offline = require("benchlua.vllm.commands.offline")
local python = require("benchlua.vllm.output.python")
local settle = require("benchlua.vllm.settle")

local LINES = "Throughput: %.2f requests/s, %.2f total tokens/s, %.2f output tokens/s\n"
  .. "Total num prompt tokens:  %d\nTotal num output tokens:  %d\n"

---@param run VllmRun
---@return VllmOfflineReport
local function report_of(run)
  local count, seconds = run.figures.requests.ok, run.duration_s
  local input, output = run.figures.tokens.input, run.figures.tokens.output
  local requests_per_s, tokens_per_s = count / seconds, (input + output) / seconds
  local totals = python.object():float("elapsed_time", seconds):set("num_requests", count)
  totals:set("total_num_tokens", input + output)
  local result, metrics = python.object():extend(totals), python.object()
  result:float("requests_per_second", requests_per_s):float("tokens_per_second", tokens_per_s)
  metrics:set("requests_per_second", { requests_per_s }):set("tokens_per_second", { tokens_per_s })
  local lines = LINES:format(requests_per_s, tokens_per_s, output / seconds, input, output)
  return { lines = lines, result = result, metrics = metrics, extra = totals }
end

---@param args VllmArgs
---@return integer exit_code
return function(args)
  settle.throughput(args)
  return offline(args, build.prompts(args, "throughput"), report_of)
end
