-- What `latency` and `throughput` share. vLLM runs them on an engine in its own process, where a request
-- cannot fail alone; so here one failure voids the run.
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.output.files")
local log = require("benchlua.util.log")
local measure = require("benchlua.vllm.commands.measure")
local outcomes = require("benchlua.vllm.output.outcomes")
local python = require("benchlua.vllm.output.python")
local server = require("benchlua.vllm.server")
local verdict = require("benchlua.vllm.output.verdict")

local EXIT_FAILED_REQUEST = 1

---@class VllmOfflineReport
---@field lines string for standard output
---@field result VllmObject for --output-json
---@field metrics VllmObject for PyTorch's dashboard
---@field extra VllmObject likewise

---@param measured VllmMeasured
local function refuse_failures(measured)
  local _, failed = outcomes.split(measured.main)
  local in_warmup = #failed == 0 and " in the warm-up" or ""
  failed = #failed > 0 and failed or measured.warmup_failures
  if #failed == 0 then return end
  local message = "%d of the requests failed%s, so there are no figures. The first: %s"
  errors.raise(EXIT_FAILED_REQUEST, message, #failed, in_warmup, failed[1].error)
end

---@param args VllmArgs settled
---@param lua string its scenario
---@param report_of fun(measured: VllmMeasured): VllmOfflineReport?
---@return integer exit_code
return function(args, lua, report_of)
  if measure.only_show(args, lua) then return 0 end
  if args.output_json then files.prepare(args.output_json) end
  log.note("vLLM times its engine in process; these figures also include HTTP and the server's front end")
  local measured = measure.run(args, lua, {})
  if measured.profiling then server.profile(measured.target, "stop") end
  local code = measure.cut_short(measured)
  if code then return code end
  refuse_failures(measured)
  local report = report_of(measured)
  if report then log.out(report.lines) end
  verdict.tell(measured, args)
  if report and args.output_json then
    local result = python.object():set("model_id", measured.model_id):extend(report.result)
    files.write_json(
      args.output_json,
      result:set("benchlua", verdict.own_keys(measured, args)),
      { indented = true }
    )
    files.write_pytorch(args.output_json, args, report.metrics, report.extra)
  end
  return measured.result.failure and measured.result.failure.code or 0
end
