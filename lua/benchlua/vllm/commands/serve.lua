-- `benchlua bench serve`.
local build = require("benchlua.vllm.scenario.build")
local console = require("benchlua.vllm.output.console")
local counters = require("benchlua.vllm.output.counters")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.vllm.output.figures")
local files = require("benchlua.vllm.output.files")
local log = require("benchlua.util.log")
local measure = require("benchlua.vllm.commands.measure")
local outcomes = require("benchlua.vllm.output.outcomes")
local python = require("benchlua.vllm.output.python")
local server = require("benchlua.vllm.server")
local settle = require("benchlua.vllm.settle")
local verdict = require("benchlua.vllm.output.verdict")

local DATE = "%Y%m%d-%H%M%S"
local BULKY = {
  ttfts = true,
  itls = true,
  generated_texts = true,
  errors = true,
  server_queue_times = true,
  server_ttfts = true,
}

---@param result VllmObject
---@param path string
---@param args VllmArgs
local function save(result, path, args)
  files.write_json(path, result, { append = args.append_result })
  local metrics, extra = python.object(), python.object()
  for _, key in ipairs(result.keys) do
    local statistic, metric = key:match("^(%w+)_(%a+)_ms$")
    local charted = (metric == "ttft" or metric == "tpot" or metric == "itl")
      and (statistic == "p99" or not statistic:find("^p"))
    if charted then
      metrics:set(key, { result.values[key] })
    elseif not BULKY[key] then
      extra:set(key, result.values[key])
    end
  end
  files.write_pytorch(path, args, metrics, extra)
end

---@param result VllmObject
---@param measured VllmMeasured
---@param args VllmArgs
local function write_files(result, measured, args)
  local date = os.date(DATE) --[[@as string]]
  local path = files.result_path(args, measured.model_id, date)
  if args.save_result or args.append_result then
    local whole = files.heading(args, measured.model_id, date):extend(result)
    save(whole:set("benchlua", verdict.own_keys(measured, args)), path, args)
  end
  if args.plot_timeline then
    local about = { name = measured.model_id, mock = args.mock }
    local page =
      require("benchlua.vllm.output.timeline").html(measured.main, args.timeline_itl_thresholds, about)
    files.write(files.beside(path, ".timeline.html"), page)
  end
  if args.plot_dataset_stats then
    local picture = require("benchlua.vllm.output.dataset_plot").png(measured.main)
    files.write(files.beside(path, ".dataset_stats.png"), picture)
  end
end

---@param args VllmArgs
---@param lua string
---@return VllmMeasured measured
---@return VllmObject result
local function run(args, lua)
  local before
  local measured = measure.run(args, lua, {
    ready = function(ready)
      log.out(console.opening(args, ready))
    end,
    starting = function(starting)
      log.out((starting.profiling and "Profiler started\n" or "") .. console.traffic(args))
      before = server.counters(starting.target)
    end,
  })
  local result, after = figures.totals(measured, args), before and server.counters(measured.target)
  if after then counters.add(result, before, after) end
  figures.add_blocks(result, measured, args)
  return measured, result
end

---@param args VllmArgs
---@return integer exit_code
return function(args)
  settle.serve(args)
  local lua = build.prompts(args, "serve")
  if measure.only_show(args, lua) then return 0 end
  local writes = args.save_result or args.append_result or args.plot_timeline or args.plot_dataset_stats
  if writes then
    files.prepare(files.result_path(args, args.model or "model", os.date(DATE) --[[@as string]]))
  elseif args.result_filename or args.result_dir or args.save_detailed or args.metadata then
    log.warn("no result file is written without --save-result")
  end

  local measured, result = run(args, lua)
  local succeeded, failed = outcomes.split(measured.main)
  log.out(console.failures(failed) .. console.table(result, args, #failed))
  if #measured.warmup_failures > 0 then
    log.warn("%d warm-up requests failed: %s", #measured.warmup_failures, measured.warmup_failures[1].error)
  end
  verdict.tell(measured, args)
  if measured.profiling then
    log.out("Stopping profiler...\n")
    if server.profile(measured.target, "stop") then log.out("Profiler stopped\n") end
  end
  local code = measure.cut_short(measured)
  if code then return code end
  if writes then write_files(result, measured, args) end
  if measured.result.failure then return measured.result.failure.code end
  if #succeeded == 0 then errors.raise(errors.EXIT.probe, "no request succeeded: %s", failed[1].error) end
  return 0
end
