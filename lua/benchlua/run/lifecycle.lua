-- Runs a scenario once, and leaves its folder. Every command that sends load comes through here.
local benches = require("benchlua.run.bench")
local checks = require("benchlua.run.checks")
local describe = require("benchlua.results.describe")
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local log = require("benchlua.util.log")
local outcome = require("benchlua.metrics.outcome")
local recorders = require("benchlua.results.recorder")
local reducer = require("benchlua.metrics.reducer")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")
local targets = require("benchlua.client.target")

---@class RunOptions
---@field out? string|false the folder; nil for a new one under results/, false for none
---@field seed? integer
---@field salt? string
---@field strict? boolean
---@field baseline? string
---@field mock_url? string
---@field fresh_opening? boolean put one new opening on real prompts
---@field wait_ready? number
---@field shard? { index: integer, count: integer }
---@field start_at? number Unix time
---@field quiet? boolean
---@field trace_http? boolean
---@field command? string[]
---@field figures? Figure[] that the summary must provide for, beyond the usual
---@field observers? report.Observer[]
---@field on_ready? fun(run: table): number called once the first requests are built; gives `start_at`
---@field on_start? fun(targets: table<string, Target>) called just before the clock starts
---@field on_reply? fun(record: table, reply: benchlua.Reply, request: benchlua.Request) times may be shifted later; no `headers`

---@class RunResult
---@field summary table
---@field run table run.json
---@field dir? string
---@field exit_code integer
---@field partial? boolean another shard merges and reports the run, so `summary` and `run` are empty
---@field failure? benchlua.Error what ended it early, for the caller to report

local M = {}

---@return string
function M.new_salt()
  return ("%012x"):format(system.random_key() % 2 ^ 48)
end

---@param scenario Scenario
---@param options RunOptions
---@return table<string, Target>
function M.open_targets(scenario, options)
  local opened = {}
  for name, fields in pairs(scenario.targets) do
    opened[name] = targets.open(name, fields, options --[[@as any]])
  end
  return opened
end

---@class Running
---@field scenario Scenario
---@field options RunOptions
---@field targets table<string, Target>
---@field recorder Recorder
---@field dir? string
---@field run table
---@field bench? Bench
---@field counter? Reducer
---@field collector? report.Collector
---@field live? report.Observer

---Done before the clock starts, so that a slow disk delays no send.
---@param self Running
---@param start_at? number
local function open_files(self, start_at)
  local run = self.run
  run.started_unix_s = start_at or system.unix_time()
  run.started_at = os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(run.started_unix_s))
  if self.dir then
    describe.mask_again(run)
    folder.write_json(self.dir, "run.json", run)
  end
  self.recorder:open(run, self.dir)
end

---@param self Running
---@return string? reason why the load ended early
local function measure(self)
  local options = self.options
  local bench = benches.open(self.scenario, self.targets, options, self.recorder)
  self.bench = bench
  log.on_warning = function(message)
    bench:event({ type = "warning", message = message })
  end
  checks.pairings(self.scenario)
  bench:get_ready()
  bench:warm_up_apart()
  local run = describe.run(self.scenario, self.targets, options)
  run.baseline_figures, run.max_in_flight = self.run.baseline_figures, bench.max_in_flight
  self.run, self.counter = run, reducer.new(run, options.figures)
  self.live = require("benchlua.report.live").new(run, { quiet = options.quiet or log.quiet })
  self.collector = self.dir and not options.shard and require("benchlua.report.collector").new() or nil
  ---@type table[]
  local observers = { self.counter, self.live, unpack(options.observers or {}) }
  observers[#observers + 1] = self.collector
  bench:prefill(false)
  local start_at = options.on_ready and options.on_ready(run) or options.start_at
  if options.on_start then options.on_start(self.targets) end
  open_files(self, start_at)
  local reason = bench:run_load(observers, start_at)
  self.live:close()
  bench:tear_down()
  bench:event({ type = "end", complete = not reason, reason = reason })
  return reason
end

---@param self Running
---@param summary table
local function write_results(self, summary)
  if describe.mask_again(self.run) then folder.write_json(self.dir, "run.json", self.run) end
  folder.write_json(self.dir, "summary.json", summary)
  if self.collector then
    require("benchlua.report.html").write(self.dir, summary, self.run, self.collector)
  end
end

---@param self Running
---@return RunResult
local function conclude(self)
  local summary, failure = self.counter:summary(), self.recorder.failure
  self.counter:close()
  if self.dir then
    local written, why = xpcall(write_results, errors.explain, self, summary)
    failure = failure or not written and why or nil
  end
  failure = failure or self.bench.loop.failure
  local code = system.interrupted() and errors.EXIT.interrupted
    or failure and failure.code
    or outcome.exit_code(summary, self.options.strict)
  return { summary = summary, run = self.run, dir = self.dir, exit_code = code, failure = failure }
end

---Raises if nothing came to be measured.
---@param scenario Scenario
---@param given RunOptions
---@return RunResult
function M.run(scenario, given)
  local options = tables.copy(given)
  options.seed, options.salt = options.seed or 0, options.salt or M.new_salt()
  local late_s = system.unix_time() - (options.start_at or math.huge)
  if late_s > 0 and not options.shard then
    errors.usage(
      "--start-at was %.0f s ago: give a Unix time to come, such as $(($(date +%%s) + 30))",
      late_s
    )
  end
  checks.thresholds(scenario, options.baseline ~= nil)
  local self = { scenario = scenario, options = options, recorder = recorders.new(), run = {} }
  self.targets = M.open_targets(scenario, options)
  if options.baseline then
    local run = describe.run(scenario, self.targets, options)
    self.run.baseline_figures = require("benchlua.results.baseline").figures(options.baseline, run)
  end
  self.dir = options.out ~= false and folder.claim(options.out or nil, scenario.name) or nil
  system.defer_interrupts(true)
  local ok, failure = xpcall(measure, errors.explain, self)
  log.on_warning = nil
  if self.bench then self.bench:close() end
  self.recorder:close()
  local result = ok and conclude(self)
  system.defer_interrupts(false)
  if result then return result end
  if self.live then self.live:close() end
  if self.dir then folder.release(self.dir) end
  error(failure, 0)
end

return M
