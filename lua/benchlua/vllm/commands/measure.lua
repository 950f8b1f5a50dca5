-- What the three commands do with their scenario: print it, show its requests, or hand it to the runner.
local arrivals = require("benchlua.vllm.arrivals")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local load = require("benchlua.run.scenario_file")
local log = require("benchlua.util.log")
local secrets = require("benchlua.util.secrets")
local server = require("benchlua.vllm.server")
local system = require("benchlua.native.system")
local tallies = require("benchlua.vllm.output.tally")

local M = {}

local SLEEP_STEP_S = 0.1

---@type FlagNames
local FLAG_NAMES = {
  url = "--base-url",
  address = "--host and --port, or --base-url",
  path = "--base-url and --endpoint",
  wait = "--ready-check-timeout-sec 600",
  key = "--header 'Authorization=Bearer KEY'",
  backends = "--help=backend",
}

---@class VllmRun what one command measured
---@field result RunResult
---@field figures table the summary, or with side probes its part on the main workload
---@field failed integer requests, with those that could not be sent
---@field tally VllmTally
---@field target Target
---@field model_id string
---@field generates boolean
---@field profiling boolean the server's profiler runs
---@field first_gap_s number vLLM's clock starts this long before the first request, and so before a record's
---@field duration_s number on vLLM's clock
---@field start_unix_s number where a record's times start
---@field start_clock_s number the same on the monotonic clock

---@class VllmHooks
---@field ready? fun(run: VllmRun) after the probe and the warm-up, before the profiler starts
---@field starting? fun(run: VllmRun) the last step before the clock starts

---@param args VllmArgs
---@param lua string
---@return Scenario
local function scenario_of(args, lua)
  return load.source(lua, "bench", { headers = args.headers, scrape = args.out and {} or false })
end

---Serves --emit-scenario and --dry-run.
---@param args VllmArgs
---@param lua string
---@return boolean shown so nothing is to be sent
function M.only_show(args, lua)
  if args.dry_run then
    local options = { seed = args.seed, salt = args.salt, mock_url = args.mock and "http://mock" }
    require("benchlua.run.dry_run")(scenario_of(args, lua), options)
  elseif args.emit_scenario then
    scenario_of(args, lua)
    for variable in lua:gmatch('os%.getenv%("(HEADER_[%w_]+)"%)') do
      log.note("a header is secret, so the scenario reads it from $%s", variable)
    end
    if secrets.redact(lua) ~= lua then log.warn("a secret is left out: fill in %s", secrets.MASK) end
    log.out(lua)
  end
  return args.dry_run or args.emit_scenario or false
end

---@param seconds number
local function wait(seconds)
  local deadline = system.now() + seconds
  while system.now() < deadline and not system.interrupted() do
    system.sleep(math.max(0, math.min(SLEEP_STEP_S, deadline - system.now())))
  end
end

---@param run VllmRun filled in at the start
---@param args VllmArgs
---@param scenario Scenario
---@param hooks VllmHooks
---@return report.Observer observer that takes vLLM's steps before and after the load
local function steps_around_load(run, args, scenario, hooks)
  local function start(_, targets)
    local target = targets.default
    run.target, run.generates = target, target.backend.generates
    run.model_id = args.model or target.base_model or target.model or "unknown"
    if hooks.ready then hooks.ready(run) end
    run.profiling = args.profile and server.profile(target, "start") or false
    if hooks.starting then hooks.starting(run) end
    run.first_gap_s = arrivals.first_gap(scenario.workloads.default.load.arrivals)
    wait(run.first_gap_s)
    run.start_clock_s, run.start_unix_s = system.now(), system.unix_time()
  end
  -- The commands stop the profiler after their figures, but after Ctrl-C no call gets through by then.
  local function finish(_, targets)
    if not (run.profiling and system.interrupted()) then return end
    run.profiling = false
    targets.default:http()({ method = "POST", path = "/stop_profile" })
  end
  return { start = start, finish = finish }
end

---Raises if the load never started.
---@param args VllmArgs
---@param lua string
---@param hooks VllmHooks
---@return VllmRun
function M.run(args, lua, hooks)
  local scenario, run, percentiles = scenario_of(args, lua), { tally = tallies.new(args) }, {}
  for i, percent in ipairs(args.metric_percentiles or {}) do
    percentiles[i] = assert(figures.parse(("tpot.p%.12f"):format(percent)))
  end
  run.result = require("benchlua.run.lifecycle").run(scenario, {
    command = args.command,
    out = args.out or false,
    seed = args.seed,
    salt = args.salt,
    quiet = args.disable_tqdm,
    trace_http = args.trace_http,
    wait_ready = args.ready_check_timeout_sec > 0 and args.ready_check_timeout_sec or nil,
    mock_url = args.mock and require("benchlua.run.mock").start(scenario.mock),
    flag_names = FLAG_NAMES,
    figures = percentiles,
    observers = { run.tally, steps_around_load(run, args, scenario, hooks) },
  })
  local summary = run.result.summary
  run.figures = (summary.by_tag.workload or {}).default or summary
  run.failed = run.figures.requests.failed + run.figures.requests.unsent
  run.duration_s = run.first_gap_s + run.tally.last_end_s
  return run
end

---Says why a run has no result, if it has none.
---@param run VllmRun
---@return integer? exit_code
function M.cut_short(run)
  local result = run.result
  if result.failure then log.error(result.failure.message) end
  if result.summary.complete then return nil end
  log.error(("the run ended early (%s), so no result is saved"):format(result.summary.incomplete_reason))
  return result.exit_code ~= 0 and result.exit_code or errors.EXIT.invalid
end

return M
