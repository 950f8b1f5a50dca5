-- What `latency` and `throughput` share. vLLM runs them on an engine in its own process, where a request
-- cannot fail alone; so here one failure voids the run.
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.output.files")
local log = require("benchlua.util.log")
local measure = require("benchlua.vllm.commands.measure")
local python = require("benchlua.vllm.output.python")
local server = require("benchlua.vllm.server")
local verdict = require("benchlua.vllm.output.verdict")

local EXIT_FAILED_REQUEST = 1

---@class VllmOfflineReport
---@field lines string for standard output
---@field result VllmObject for --output-json
---@field metrics VllmObject for PyTorch's dashboard
---@field extra VllmObject likewise

---@param run VllmRun
local function refuse_failures(run)
  local message, warmup =
    "%d of the requests failed%s, so there are no figures. The first: %s", run.tally.warmup_errors
  if run.failed > 0 then
    errors.raise(EXIT_FAILED_REQUEST, message, run.failed, "", run.tally.errors[1].message)
  end
  if warmup.first then
    errors.raise(EXIT_FAILED_REQUEST, message, warmup.count, " in the warm-up", warmup.first)
  end
end

---@param args VllmArgs settled
---@param lua string its scenario
---@param report_of fun(run: VllmRun): VllmOfflineReport?
---@return integer exit_code
return function(args, lua, report_of)
  if measure.only_show(args, lua) then return 0 end
  if args.output_json then files.prepare(args.output_json) end
  log.note("vLLM times its engine in process; these figures also include HTTP and the server's front end")
  local run = measure.run(args, lua, {})
  if run.profiling then server.profile(run.target, "stop") end
  local code = measure.cut_short(run)
  if code then return code end
  refuse_failures(run)
  local report = report_of(run)
  if report then log.out(report.lines) end
  verdict.tell(run, args)
  if report and args.output_json then
    local result = python.object():set("model_id", run.model_id):extend(report.result)
    files.write_json(
      args.output_json,
      result:set("benchlua", verdict.own_keys(run, args)),
      { indented = true }
    )
    files.write_pytorch(args.output_json, args, report.metrics, report.extra)
  end
  return run.result.failure and run.result.failure.code or 0
end
