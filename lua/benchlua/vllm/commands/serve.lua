-- `benchlua bench serve`.
local build = require("benchlua.vllm.scenario.build")
local console = require("benchlua.vllm.output.console")
local counters = require("benchlua.vllm.output.counters")
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.output.files")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local measure = require("benchlua.vllm.commands.measure")
local python = require("benchlua.vllm.output.python")
local results = require("benchlua.vllm.output.result")
local server = require("benchlua.vllm.server")
local settle = require("benchlua.vllm.settle")
local verdict = require("benchlua.vllm.output.verdict")

local DATE = "%Y%m%d-%H%M%S"
local BULKY =
  lists.set({ "ttfts", "itls", "generated_texts", "errors", "server_queue_times", "server_ttfts" })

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
      extra:extend(result, { key })
    end
  end
  files.write_pytorch(path, args, metrics, extra)
end

---@param result VllmObject
---@param run VllmRun
---@param args VllmArgs
local function write_files(result, run, args)
  local date = os.date(DATE) --[[@as string]]
  local path = files.result_path(args, run.model_id, date)
  if args.save_result or args.append_result then
    local whole = files.heading(args, run.model_id, date):extend(result)
    save(whole:set("benchlua", verdict.own_keys(run, args)), path, args)
  end
  if args.plot_timeline then
    local about = { name = run.model_id, mock = args.mock }
    local page = require("benchlua.vllm.output.timeline").html(run, args.timeline_itl_thresholds, about)
    files.write(files.beside(path, ".timeline.html"), page)
  end
  if args.plot_dataset_stats then
    local columns = run.tally.columns
    local picture = require("benchlua.vllm.output.dataset_plot").png(columns.input_lens, columns.output_lens)
    files.write(files.beside(path, ".dataset_stats.png"), picture)
  end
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

  local before
  local run = measure.run(args, lua, {
    ready = function(ready)
      log.out(console.opening(args, ready))
    end,
    starting = function(starting)
      log.out((starting.profiling and "Profiler started\n" or "") .. console.traffic(args))
      before = server.counters(starting.target)
    end,
  })
  local result, after = results.totals(run, args), before and server.counters(run.target)
  if after then counters.add(result, before, after) end
  results.add_blocks(result, run, args)
  local failures, warmup = run.tally.errors, run.tally.warmup_errors
  log.out(console.failures(failures) .. console.table(result, args, run.failed))
  if warmup.first then log.warn("%d warm-up requests failed: %s", warmup.count, warmup.first) end
  verdict.tell(run, args)
  if run.profiling then
    log.out("Stopping profiler...\n")
    if server.profile(run.target, "stop") then log.out("Profiler stopped\n") end
  end
  local code = measure.cut_short(run)
  if code then return code end
  if writes then write_files(result, run, args) end
  if run.result.failure then return run.result.failure.code end
  if run.figures.requests.ok == 0 then
    errors.raise(errors.EXIT.probe, "no request succeeded: %s", failures[1].message)
  end
  return 0
end
