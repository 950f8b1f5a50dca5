-- What the three commands do with their scenario: print it, show its requests, or hand it to the runner.
local arrivals = require("benchlua.vllm.arrivals")
local errors = require("benchlua.util.errors")
local load = require("benchlua.run.scenario_file")
local log = require("benchlua.util.log")
local outcomes = require("benchlua.vllm.output.outcomes")
local respell = require("benchlua.vllm.spelling")
local secrets = require("benchlua.util.secrets")
local server = require("benchlua.vllm.server")
local system = require("benchlua.native.system")

local M = {}

local SLEEP_STEP_S = 0.1

---@class VllmMeasured: VllmRun
---@field result RunResult
---@field target Target
---@field model_id string
---@field warmup_failures { error: string }[]
---@field warned table<string, boolean> the summary's warnings that were shown when they arose
---@field profiling boolean the server's profiler runs

---@class VllmHooks
---@field ready? fun(measured: VllmMeasured) after the probe and the warm-up, before the profiler starts
---@field starting? fun(measured: VllmMeasured) the last step before the clock starts

---@param args VllmArgs
---@param lua string
---@return Scenario
local function scenario_of(args, lua)
  local headers = {}
  for _, pair in ipairs(args.header or {}) do
    headers[pair.key] = pair.value
  end
  return load.source(lua, "bench", { headers = next(headers) and headers, scrape = args.out and {} or false })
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

---@param scenario Scenario
---@param options RunOptions
---@return RunResult
local function run_scenario(scenario, options)
  local ok, result = xpcall(require("benchlua.run.lifecycle").run, errors.explain, scenario, options)
  if ok then return result end
  local failure = result --[[@as benchlua.Error]]
  error(errors.new(failure.code, respell(failure.message)), 0)
end

---Raises if the load never started.
---@param args VllmArgs
---@param lua string
---@param hooks VllmHooks
---@return VllmMeasured
function M.run(args, lua, hooks)
  local scenario, collected = scenario_of(args, lua), outcomes.new(args.save_detailed)
  local measured, first_gap_s = { profiling = false, warned = {} }, 0
  local observer = {}
  function observer.event(_, event)
    if event.type == "warning" then measured.warned[event.message] = true end
  end
  function observer.reply(_, record, reply, request)
    collected:add(record, reply, request)
  end
  function observer.finish(_, targets)
    if not (measured.profiling and system.interrupted()) then return end
    measured.profiling = false
    targets.default:http()({ method = "POST", path = "/stop_profile" })
  end
  function observer.start(_, targets)
    local target = targets.default
    measured.target, measured.generates = target, target.backend.generates
    measured.model_id = args.model or target.base_model or target.model or "unknown"
    if hooks.ready then hooks.ready(measured) end
    measured.profiling = args.profile and server.profile(target, "start") or false
    if hooks.starting then hooks.starting(measured) end
    first_gap_s = arrivals.first_gap(scenario.workloads.default.load.arrivals)
    wait(first_gap_s)
    measured.start_clock_s, measured.start_unix_s =
      system.now() - first_gap_s, system.unix_time() - first_gap_s
  end
  measured.result = run_scenario(scenario, {
    command = args.command,
    out = args.out or false,
    seed = args.seed,
    salt = args.salt,
    quiet = args.disable_tqdm,
    trace_http = args.trace_http,
    wait_ready = args.ready_check_timeout_sec > 0 and args.ready_check_timeout_sec or nil,
    mock_url = args.mock and require("benchlua.run.mock").start(scenario.mock),
    observers = { observer },
  })
  measured.duration_s = collected:close(first_gap_s)
  measured.main, measured.probes = collected.main, collected.probes
  measured.warmup_failures = collected.warmup_failures
  return measured
end

---Says why a run has no result, if it has none.
---@param measured VllmMeasured
---@return integer? exit_code
function M.cut_short(measured)
  local result = measured.result
  if result.failure then log.error(result.failure.message) end
  if result.summary.complete then return nil end
  log.error(("the run ended early (%s), so no result is saved"):format(result.summary.incomplete_reason))
  return result.exit_code ~= 0 and result.exit_code or errors.EXIT.invalid
end

return M
