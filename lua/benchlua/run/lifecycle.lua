-- One run from setup to its results. Every command that sends load comes through here.
local checks = require("benchlua.run.checks")
local cleanup = require("benchlua.run.cleanup")
local clients = require("benchlua.client")
local describe = require("benchlua.results.describe")
local discovery = require("benchlua.client.discovery")
local errors = require("benchlua.util.errors")
local exchanges = require("benchlua.results.exchanges")
local folder = require("benchlua.results.folder")
local limits = require("benchlua.run.limits")
local load_phase = require("benchlua.run.load_phase")
local log = require("benchlua.util.log")
local probe = require("benchlua.run.probe")
local recorders = require("benchlua.results.recorder")
local round = require("benchlua.record.round")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")
local task_context = require("benchlua.workload.task_context")
local workloads = require("benchlua.workload")

---Whoever watches a run. Each hook is optional, as are those of a report.Observer.
---@class RunObserver
---@field start? fun(self: any, targets: table<string, Target>) just before the clock starts; it may block
---@field reply? fun(self: any, record: Record, reply: benchlua.Reply, request: benchlua.Request) the probe's too
---@field ignores_prompts? boolean its `reply` reads no prompt or media of a request, so they need not be kept
---@field finish? fun(self: any, targets: table<string, Target>) before `teardown`, on every exit after `start`

---@class RunOptions
---@field out? string|false the folder; nil for a new one under results/, false for none
---@field seed? integer
---@field salt? string
---@field strict? boolean
---@field baseline? string
---@field keep? "all"|"none" exchanges; by default the failed and the slowest
---@field mock_url? string
---@field server? ServedBy if the scenario's `server` was started for it
---@field fresh_opening? boolean put one fresh prefix on real prompts
---@field wait_ready? number
---@field shard? { index: integer, count: integer }
---@field start_at? number Unix time
---@field quiet? boolean
---@field trace_http? boolean
---@field command? string[]
---@field figures? Figure[] that the summary must provide for, beyond the usual
---@field offline? boolean nothing may be sent
---@field flag_names? FlagNames how the command spells the flags that a hint names
---@field observers? (report.Observer|RunObserver)[]
---@field on_ready? fun(run: table): number called once the first requests are built; gives `start_at`

---@class Run: WorkloadHost
---@field options RunOptions
---@field recorder Recorder
---@field workloads Workload[]
---@field observers table[]
---@field max_in_flight integer
---@field wants_replies? boolean an observer has `reply`
---@field reply_s number how long the probe's reply took
---@field hopeless? HopelessWatch
---@field held_events? table[] of a load that is built, until its clock starts
---@field package description table run.json
---@field dir? string
---@field package descriptors? integer their limit, if it is what bounds the requests in flight
---@field package counter Summarizer
---@field package collector? report.Collector
---@field package measured? boolean the load has run, so there are results whatever goes wrong
---@field package reason? string why it ended early
---@field package failure? benchlua.Error what the scenario raised during the load or after it
local Run = {}
Run.__index = Run

---@param event table
function Run:event(event)
  -- A stage's start is a time on the load's clock, which a later restart must not shift.
  if self.held_events and event.type == "stage" then return table.insert(self.held_events, event) end
  event.at_s = round.seconds(event.at_s or self.client.loop and self.client.loop.wire:now() or 0)
  self.recorder:event(event)
end

---@param hook string
---@param ... any
function Run:notify(hook, ...)
  for _, observer in ipairs(self.observers) do
    if observer[hook] then observer[hook](observer, ...) end
  end
end

---@param record Record
---@param reply? benchlua.Reply
---@param request? benchlua.Request
function Run:record(record, reply, request)
  if record.unsent and reply and self.descriptors then
    local message = "the client ran out of descriptors: a limit of %d open files allows %d requests in flight"
    message, self.descriptors = message:format(self.descriptors, self.max_in_flight), nil
    self:event({ type = "fault", cause = "descriptors", message = message })
  end
  self.recorder:request(record)
  if reply and self.wants_replies then self:notify("reply", record, reply, request) end
end

---@package
---@param name "setup"|"teardown"
---@param code integer the exit code if it raises
function Run:run_hook(name, code)
  local hook, loop = self.scenario[name], self.client.loop
  if not hook then return end
  local ok, failure = pcall(
    loop.call,
    loop,
    hook,
    self.workloads[1].items:contexts("measure", name, task_context.methods)(1, 0)
  )
  if not ok then
    errors.raise(
      system.interrupted() and errors.EXIT.interrupted or code,
      "%s failed: %s",
      name,
      tostring(failure)
    )
  end
end

---Has `undo` run on every exit, with an event loop that gets calls through after a failure or Ctrl-C.
---@package
---@param undo function
function Run:on_exit(undo)
  cleanup.add(function()
    local loop = self.client.loop
    load_phase.call_off(self)
    self.failure, loop.failure, loop.patient = self.failure or loop.failure, nil, system.interrupted()
    undo()
  end)
end

---Setup and the probe.
---@package
function Run:get_ready()
  local targets, deadline = self.client.targets, system.now() + (self.options.wait_ready or 0)
  for _, target in pairs(self.options.wait_ready and targets or {}) do
    discovery.wait(target, deadline)
  end
  -- Before `setup`, which may fail after it has started something.
  self:on_exit(function()
    self:run_hook("teardown", errors.EXIT.usage)
  end)
  self:run_hook("setup", errors.EXIT.probe)
  self.reply_s =
    probe.run(self.client, self.workloads, { deadline = deadline, trace = self.options.trace_http })
  for _, workload in ipairs(self.workloads) do
    workload:settle_end()
  end
  local found, round_trips_ms = {}, {}
  for name, target in pairs(targets) do
    local source = target.source
    found[name] = { model = target.model, owner = target.owner, overhead_tokens = target.overhead_tokens }
    round_trips_ms[name] = target.round_trip_ms
    found[name].text_source = source and source.kind
    found[name].tokenizer = source and source.kind == "tokenizer" and source.name or nil
  end
  self:event({ type = "ready", targets = found, round_trips_ms = round_trips_ms })
end

---Done before the clock starts, so that a slow disk delays no send.
---@package
---@param start_at? number
function Run:open_files(start_at)
  local description = self.description
  description.started_unix_s = start_at or system.unix_time()
  description.started_at = os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(description.started_unix_s))
  describe.mask_again(description)
  if self.dir then folder.write_json(self.dir, "run.json", description) end
  self.recorder:open(description, self.dir)
end

---From `setup` to the last reply.
---@package
---@param baseline_figures? table
function Run:measure(baseline_figures)
  local options, targets = self.options, self.client.targets
  checks.pairings(self.scenario)
  self:get_ready()
  load_phase.warm_up_apart(self)
  local description = describe.run(self.scenario, targets, options)
  description.baseline_figures, description.max_in_flight = baseline_figures, self.max_in_flight
  self.description, self.counter =
    description, require("benchlua.results.summarizer").new(description, options.figures)
  self.collector = self.dir and not options.shard and require("benchlua.report.collector").new() or nil
  self.observers = { self.counter, unpack(self.observers) }
  if not (options.quiet or log.quiet) then
    local live = require("benchlua.report.live").new(description)
    cleanup.add(function()
      live:close()
    end)
    table.insert(self.observers, 2, live)
  end
  self.observers[#self.observers + 1] = self.collector
  self.hopeless = self.scenario.overrides.stop_if_hopeless and require("benchlua.run.hopeless").watch() or nil
  self.observers[#self.observers + 1] = self.hopeless
  load_phase.prefill(self, false)
  local start_at = options.on_ready and options.on_ready(description) or options.start_at
  self:on_exit(function()
    self.client.loop:call(function()
      self:notify("finish", targets)
    end)
  end)
  self:notify("start", targets)
  self:open_files(start_at)
  self.measured, self.reason = true, load_phase.measure(self, start_at)
end

---@package
---@return RunResult
function Run:conclude()
  self:event({
    type = "end",
    complete = not self.reason,
    reason = self.reason,
    records = self.recorder.records,
  })
  log.on_warning(nil)
  self.recorder:close()
  local unkept = self.keeper and self.keeper:close()
  local summary, failure =
    self.counter:conclude(self.collector), self.recorder.failure or unkept or self.failure
  if self.dir and not self.options.shard then
    local bounded, why = xpcall(
      require("benchlua.results.read").add_bounds,
      errors.explain,
      self.dir,
      summary,
      self.options.figures
    )
    failure = failure or not bounded and why or nil
  end
  describe.mask_again(self.description)
  local ended = { summary = summary, run = self.description, dir = self.dir, failure = failure }
  return require("benchlua.run.result").conclude(ended, self.collector, self.options.strict)
end

---@package
---@return RunResult
function Run:execute()
  local scenario, options, client, baseline = self.scenario, self.options, self.client, nil
  local doubts = {} ---@type string[]
  if options.baseline then
    local description = describe.run(scenario, client.targets, options)
    baseline, doubts = require("benchlua.results.baseline").figures(options.baseline, description)
  end
  cleanup.defer_interrupts()
  self.dir = options.out ~= false and folder.claim(options.out or nil, scenario.name) or nil
  self.keeper = self.dir and options.keep ~= "none" and exchanges.keeper(self.dir, options.keep == "all")
    or nil
  cleanup.add(function()
    log.on_warning(nil)
    if client.loop then client:close() end
    self.recorder:close()
    if self.dir and not self.measured then folder.release(self.dir) end
  end)
  client:open(#self.workloads, self.max_in_flight)
  local function keep_warning(message)
    self:event({ type = "warning", message = message })
  end
  for _, message in ipairs(scenario.warnings or {}) do
    keep_warning(message)
  end
  log.on_warning(keep_warning)
  for _, doubt in ipairs(doubts) do
    log.warn(doubt)
  end
  local ok, failure = pcall(cleanup.within, self.measure, self, baseline)
  if not self.measured then error(failure, 0) end
  self.failure = self.failure or not ok and failure or nil
  return self:conclude()
end

local M = {}

---@return string
function M.new_salt()
  return ("%012x"):format(system.random_key() % 2 ^ 48)
end

---A run of which nothing has been sent or written yet.
---@param scenario Scenario
---@param given RunOptions
---@return Run
function M.new(scenario, given)
  local options = tables.copy(given)
  options.seed, options.salt = options.seed or 0, options.salt or M.new_salt()
  local self = setmetatable({ scenario = scenario, options = options, recorder = recorders.new() }, Run)
  self.client, self.observers = clients.new(scenario.targets, options), options.observers or {}
  -- After the targets, since a backend brings the figures of its quantities.
  checks.thresholds(scenario, options.baseline ~= nil or options.offline == true)
  for _, observer in ipairs(self.observers) do
    self.wants_replies = self.wants_replies or observer.reply ~= nil
    self.wants_prompts = self.wants_prompts or observer.reply ~= nil and not observer.ignores_prompts
  end
  self.workloads = workloads.all(self, options)
  return self
end

---Raises if nothing came to be measured.
---@param scenario Scenario
---@param options RunOptions
---@return RunResult
function M.run(scenario, options)
  local late_s = system.unix_time() - (options.start_at or math.huge)
  if late_s > 0 and not options.shard then
    errors.usage(
      "--start-at was %.0f s ago: give a Unix time to come, such as $(($(date +%%s) + 30))",
      late_s
    )
  end
  local self = M.new(scenario, options)
  self.max_in_flight, self.descriptors = limits.in_flight(scenario, options.shard)
  return cleanup.within(self.execute, self)
end

---Writes the results of a run that could send nothing.
---@param scenario Scenario
---@param options RunOptions
---@param reason string
---@return RunResult
function M.not_run(scenario, options, reason)
  local self = M.new(scenario, options)
  self.dir = options.out ~= false and folder.claim(options.out or nil, scenario.name) or nil
  self.description, self.reason = describe.run(scenario, self.client.targets, self.options), reason
  self.counter = require("benchlua.results.summarizer").new(self.description, options.figures)
  self:open_files()
  self.recorder:begin({ self.counter })
  return self:conclude()
end

return M
