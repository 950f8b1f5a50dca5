-- `benchlua bench throughput`.
local build = require("benchlua.vllm.scenario.build")
local offline = require("benchlua.vllm.commands.offline")
local python = require("benchlua.vllm.output.python")
local settle = require("benchlua.vllm.settle")
local total = require("benchlua.vllm.output.outcomes").total

local LINES = "Throughput: %.2f requests/s, %.2f total tokens/s, %.2f output tokens/s\n"
  .. "Total num prompt tokens:  %d\nTotal num output tokens:  %d\n"

---@param measured VllmMeasured
---@return VllmOfflineReport
local function report_of(measured)
  local count, seconds = #measured.main, measured.duration_s
  local input, output = total(measured.main, "input_tokens"), total(measured.main, "output_tokens")
  local requests_per_s, tokens_per_s = count / seconds, (input + output) / seconds
  local totals = python.object():set("elapsed_time", python.float(seconds)):set("num_requests", count)
  totals:set("total_num_tokens", input + output)
  local result, metrics = python.object():extend(totals), python.object()
  for _, rate in ipairs({ { "requests_per_second", requests_per_s }, { "tokens_per_second", tokens_per_s } }) do
    result:set(rate[1], python.float(rate[2]))
    metrics:set(rate[1], python.floats({ rate[2] }))
  end
  local lines = LINES:format(requests_per_s, tokens_per_s, output / seconds, input, output)
  return { lines = lines, result = result, metrics = metrics, extra = totals }
end

---@param args VllmArgs
---@return integer exit_code
return function(args)
  settle.throughput(args)
  return offline(args, build.prompts(args, "throughput"), report_of)
end
