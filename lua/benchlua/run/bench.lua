-- One run from setup to teardown. runner.run opens it, and makes the results of what it recorded.
local calls = require("benchlua.client.call")
local discovery = require("benchlua.client.discovery")
local drive = require("benchlua.run.load_phase")
local errors = require("benchlua.util.errors")
local feeders = require("benchlua.workload.feeder")
local launchers = require("benchlua.workload.launcher")
local limits = require("benchlua.run.limits")
local log = require("benchlua.util.log")
local loops = require("benchlua.client.event_loop")
local monitors = require("benchlua.run.monitor")
local plans = require("benchlua.workload.plan")
local probe = require("benchlua.run.probe")
local scrape = require("benchlua.run.scrape")
local senders = require("benchlua.workload")
local system = require("benchlua.native.system")
local task_context = require("benchlua.workload.task_context")
local text = require("benchlua.util.text")
local to_micros = require("benchlua.client.exchange").to_micros
local wires = require("benchlua.native.wire")

local LATE_START_S = 0.05
-- Time to hand the first jobs over, so that they are not late.
local START_LEAD_S = 0.001

---@class Bench
---@field loop Loop
---@field max_in_flight integer
---@field package scenario Scenario
---@field package targets table<string, Target>
---@field package options RunOptions
---@field package recorder Recorder
---@field package desk Desk
---@field package services Services
---@field package senders Sender[]
---@field package launchers Launcher[]
---@field package plans Plan[]
---@field package feeders Feeder[]
---@field package early_marks? table[] stage events from before the clock ran
---@field package reply_s number
---@field package descriptors? integer their limit, if it is what bounds the requests in flight
local Bench = {}
Bench.__index = Bench

---@param event table
function Bench:event(event)
  event.at_s = to_micros(event.at_s or self.loop.wire:now())
  self.recorder:event(event)
end

---@package
---@param name "setup"|"teardown"
function Bench:run_hook(name)
  local hook = self.scenario[name]
  if not hook then return end
  local ctx = task_context.maker(self.services, self.senders[1], "measure", name)(1, 0)
  self.loop:call(function()
    hook(ctx)
  end)
end

---@package
function Bench:report_ready()
  local found = {}
  for name, target in pairs(self.targets) do
    local source = target.source
    found[name] = { model = target.model, overhead_tokens = target.overhead_tokens }
    found[name].text_source = source and source.kind
    found[name].tokenizer = source and source.kind == "tokenizer" and source.name or nil
  end
  self:event({ type = "ready", targets = found })
end

---Setup and the probe. Raises if either fails.
function Bench:get_ready()
  local deadline = system.now() + (self.options.wait_ready or 0)
  for _, target in pairs(self.options.wait_ready and self.targets or {}) do
    discovery.wait(target, deadline)
  end
  local ok, failure = pcall(self.run_hook, self, "setup")
  if not ok then
    local code = system.interrupted() and errors.EXIT.interrupted or errors.EXIT.probe
    errors.raise(code, "setup failed: %s", tostring(failure))
  end
  local options = { deadline = deadline, trace = self.options.trace_http }
  self.reply_s = probe.run(self.loop, self.senders, self.targets, options)
  for _, sender in ipairs(self.senders) do
    senders.settle_end(sender)
  end
  self:report_ready()
end

---@package
---@param stage Stage
---@return integer? slots
function Bench:slots(stage)
  if stage.concurrency then return limits.share(stage.concurrency, self.options.shard) end
  if stage.scheduled then return nil end
  local slots = math.max(1, math.floor(self.max_in_flight / #self.senders))
  if limits.share(stage.requests or 0, self.options.shard) > slots then
    local message = "at most %s requests can be in flight, so the rest go as those end; see max_in_flight"
    log.warn_once("burst", message, text.thousands(slots))
  end
  return slots
end

---Builds the first arrivals while the clock stands still. Raises, with nothing sent, if that fails.
---@param apart boolean the warm-ups that run apart, or all the rest
function Bench:prefill(apart)
  local list, slots = {}, {}
  self.early_marks = {}
  for i, launcher in ipairs(self.launchers) do
    local workload, stages = launcher.sender.workload, {}
    for _, stage in ipairs(workload.stages) do
      if (stage.rehearsal and workload.load.warmup.apart or false) == apart then
        stages[#stages + 1], slots[stage] = stage, self:slots(stage)
      end
    end
    list[#list + 1] = stages[1]
      and feeders.new(launcher, self.plans[i], self.loop.wire, {
        stages = stages,
        slots = slots,
        reply_s = apart and 0 or self.reply_s,
        event = function(event)
          if not self.early_marks then return self:event(event) end
          table.insert(self.early_marks, event)
        end,
      })
  end
  self.feeders, self.services.feeders = list, list
  drive.prefill(self.loop, list)
end

---Starts the clock, and hands the first arrivals to the wire.
---@package
---@param start_at? number Unix time
function Bench:start_clock(start_at)
  local wire, marks = self.loop.wire, self.early_marks or {}
  local delay_s = start_at and start_at - system.unix_time() or START_LEAD_S
  self.recorder:shift(wire:restart_clock(delay_s))
  wire:flush()
  self.loop:restart_sleeps()
  self.early_marks = nil
  for _, event in ipairs(marks) do
    self:event(event)
  end
  if delay_s < -LATE_START_S then
    local message = ("the load started %.2f s after the agreed time"):format(-delay_s)
    self:event({ type = "fault", cause = "late_start", message = message })
  end
end

---@package
---@return Scraper
function Bench:start_scraping()
  local loop, shard = self.loop, self.options.shard
  local scrapes = not shard or shard.index == 0
  return scrape.start({
    targets = self.targets,
    scrape = scrapes and self.scenario.scrape,
    thresholds = scrapes and self.scenario.thresholds or nil,
    spawn = function(body)
      loop:start({}, body)
    end,
    sleep = function(seconds)
      loop:sleep(loop:task("sleep"), seconds)
    end,
    now = function()
      return loop.wire:now()
    end,
    http = function(call)
      local timed = { url = call.url, path = call.path, target = call.target, headers = call.headers }
      timed.signed, timed.timeout = true, 10
      return self.services.caller:call(loop:task("http"), timed)
    end,
    event = self.services.event,
  })
end

---A warm-up that must be over before measurement starts. Raises if it is ended early.
function Bench:warm_up_apart()
  self:prefill(true)
  if #self.feeders == 0 then return end
  self:start_clock()
  local reason = drive.run(self.loop, self.feeders, self.desk, self.recorder)
  if reason then error(self.loop.failure or errors.new(errors.EXIT.interrupted, reason), 0) end
end

---Call `prefill(false)` first.
---@param observers report.Observer[]
---@param start_at? number Unix time
---@return string? reason why the load ended early
function Bench:run_load(observers, start_at)
  local list = self.feeders
  self:start_clock(start_at)
  self.recorder:begin(observers)
  local monitor = monitors.new({
    wire = self.loop.wire,
    feeders = list,
    recorder = self.recorder,
    observers = observers,
    event = self.services.event,
    shards = self.options.shard and self.options.shard.count or 1,
  })
  local scraper = self:start_scraping()
  local reason = drive.run(self.loop, list, self.desk, self.recorder, monitor)
  scraper:finish()
  monitor:report(self.loop.wire:now())
  if reason == "overflow" or self.loop.wire:state(false).overflowed then
    reason = "the script fell so far behind the replies that their queue was full"
    self:event({ type = "fault", cause = "queue", message = reason })
  end
  return reason
end

---Runs after any end of the load, since it may have something to undo. Raises if it fails.
function Bench:tear_down()
  local loop, earlier = self.loop, self.loop.failure
  loop.failure, loop.patient = nil, system.interrupted()
  local ok, failure = pcall(self.run_hook, self, "teardown")
  loop.failure = earlier
    or not ok and errors.new(errors.EXIT.usage, "teardown failed: " .. tostring(failure))
    or nil
end

---@package
---@param record table
function Bench:record(record)
  if record.unsent and self.descriptors and not self.desk.stop then
    local message = "the client ran out of descriptors: a limit of %d open files allows %d requests in flight"
    self:event({
      type = "fault",
      cause = "descriptors",
      message = message:format(self.descriptors, self.max_in_flight),
    })
    self.descriptors = nil
  end
  self.recorder:request(record)
end

function Bench:close()
  self.loop.wire:close()
end

local M = {}

---@param scenario Scenario
---@param targets table<string, Target>
---@param options RunOptions
---@param recorder Recorder
---@return Bench
function M.open(scenario, targets, options, recorder)
  local self =
    setmetatable({ scenario = scenario, targets = targets, options = options, recorder = recorder }, Bench)
  self.max_in_flight, self.descriptors = limits.in_flight(scenario, options.shard)
  self.desk = {
    on_reply = options.on_reply,
    record = function(record)
      self:record(record)
    end,
  }
  self.senders, self.launchers, self.plans = senders.all(scenario, targets, self.desk, options), {}, {}
  local wire, why = wires.open(#self.senders, self.max_in_flight)
  self.loop = loops.new(wire or errors.usage("cannot start the wire thread: %s", why))
  self.services = {
    loop = self.loop,
    caller = calls.new(self.loop, targets),
    event = function(event)
      self:event(event)
    end,
  }
  local signs = false
  for _, target in pairs(targets) do
    signs = signs or target.sign ~= nil
  end
  for i, sender in ipairs(self.senders) do
    self.launchers[i] = launchers.new(self.services, sender, self.desk, signs)
    self.plans[i] = plans.new(sender.workload, sender.items, options.seed, options.shard)
  end
  return self
end

return M
