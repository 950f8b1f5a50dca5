-- The part of a run in which load flows: it builds the first requests, starts the clock, and then feeds
-- the wire and reads its events until all is done or something ends it.
local LONGEST_WAIT_S = require("benchlua.client.event_loop").LONGEST_WAIT_S
local errors = require("benchlua.util.errors")
local feeders = require("benchlua.workload.feeder")
local limits = require("benchlua.run.limits")
local log = require("benchlua.util.log")
local monitors = require("benchlua.run.monitor")
local process = require("benchlua.native.process")
local system = require("benchlua.native.system")

local LATE_START_S = 0.05
-- Time to hand the first jobs over, so that they are not late.
local START_LEAD_S = 0.001
local NEVER_S = 1e8
local RAISED = "the scenario raised an error"

local load_phase = {}

---Builds what is due first while the clock stands still, so that the load starts on time.
---@param run Run
---@param apart boolean the warm-ups that must end before measurement starts, or all the other stages
---@return boolean any workload has such stages
function load_phase.prefill(run, apart)
  local loop = run.client.loop
  run.held_events = {}
  loop.wire:stop_clock(true)
  for _, workload in ipairs(run.workloads) do
    workload.feeder, workload.stop = nil, nil
    local stages, slots = {}, {}
    for _, stage in ipairs(workload.stages) do
      if (stage.warmup and workload.load.warmup.apart or false) == apart then
        stages[#stages + 1] = stage
        slots[stage] = limits.slots(stage, run.options.shard, run.max_in_flight / #run.workloads)
      end
    end
    workload.feeder = stages[1] and feeders.new(workload, stages, slots, apart and 0 or run.reply_s)
  end
  local any = false
  for _, workload in ipairs(run.workloads) do
    if workload.feeder then workload.feeder:prefill() end
    any = any or workload.feeder ~= nil
  end
  loop.wire:stop_clock(false)
  return any
end

---Makes sure that requests which were built for a load that never started are not sent.
---@param run Run
function load_phase.call_off(run)
  if not run.held_events then return end
  local wire = run.client.loop.wire
  wire:stop_clock(false)
  wire:restart_clock(NEVER_S)
  for _, workload in ipairs(run.workloads) do
    workload:abort({ at_s = wire:now(), timed_out = false })
  end
end

---Starts the clock, and hands the first arrivals to the wire.
---@param run Run
---@param start_at? number Unix time
local function start_clock(run, start_at)
  local loop, held = run.client.loop, run.held_events or {}
  local delay_s = start_at and start_at - system.unix_time() or START_LEAD_S
  run.recorder:shift(loop.wire:restart_clock(delay_s))
  loop.wire:flush()
  loop:restart_sleeps()
  run.held_events = nil
  for _, event in ipairs(held) do
    run:event(event)
  end
  if delay_s < -LATE_START_S then
    local message = ("the load started %.2f s after the agreed time"):format(-delay_s)
    run:event({ type = "fault", cause = "late_start", message = message })
  end
end

---@param run Run
---@param monitor? Monitor
---@return string? reason why it ended early
local function feed_and_read(run, monitor)
  local loop, server = run.client.loop, run.options.server
  while true do
    local now_s, wake_s, running = loop.wire:now(), math.huge, false
    if system.interrupted() then return "interrupted" end
    if loop.failure then return RAISED end
    if run.recorder.failure then return "results could not be written" end
    if monitor and now_s >= monitor.earliest_s then
      monitor:tick(now_s)
      if server then require("benchlua.run.server.log").keep_up(run.dir) end
      if server and not process.about(server.keeper) then return "the server under test ended" end
      if run.hopeless and run.hopeless.reason then return run.hopeless.reason end
    end
    for _, workload in ipairs(run.workloads) do
      if workload.feeder and not workload.stop then
        local deadline_s = workload.feeder:drain_deadline()
        -- The time in which we held back the load is not the server's.
        if now_s >= deadline_s then
          local state = loop.wire:state(false)
          deadline_s = deadline_s + math.max(state.held_s, state.paused_s)
        end
        wake_s = math.min(wake_s, workload.feeder:feed(now_s), deadline_s)
        if now_s >= deadline_s then workload:abort({ at_s = now_s, timed_out = true }) end
        running = running or workload:is_running()
      end
    end
    if not running then return nil end
    loop:step(math.min(wake_s, monitor and monitor.next_s or now_s + LONGEST_WAIT_S) - loop.wire:now())
  end
end

---Returns when no request of the load is open.
---@param run Run
---@param monitor? Monitor
---@return string? reason why it ended early
local function flow(run, monitor)
  local loop = run.client.loop
  local ok, reason = xpcall(feed_and_read, errors.explain, run, monitor)
  if not ok then
    loop:fail(reason --[[@as benchlua.Error]])
  end
  for _, workload in ipairs(reason and run.workloads or {}) do
    workload:abort({ at_s = loop.wire:now(), timed_out = false })
  end
  while loop.wire.gated > 0 do
    loop:step(0.01)
  end
  return not ok and RAISED or reason --[[@as string?]]
end

---Runs the warm-ups that have `apart = true`. Raises if they are ended early.
---@param run Run
function load_phase.warm_up_apart(run)
  if not load_phase.prefill(run, true) then return end
  start_clock(run)
  local reason = flow(run)
  if reason then error(run.client.loop.failure or errors.new(errors.EXIT.interrupted, reason), 0) end
end

---Call `prefill(run, false)` first.
---@param run Run
---@param start_at? number Unix time
---@return string? reason why the load ended early
function load_phase.measure(run, start_at)
  start_clock(run, start_at)
  run.recorder:begin(run.observers)
  local monitor, scraper = monitors.new(run), require("benchlua.run.scrape").start(run)
  local reason, cut = flow(run, monitor), 0
  scraper:finish()
  monitor:finish()
  -- A run that was given up has its result: the server is overloaded.
  if run.hopeless and reason and reason == run.hopeless.reason then
    run:event({ type = "overload", message = reason })
    reason = nil
  end
  for _, workload in ipairs(run.workloads) do
    cut = cut + (workload.stop and 0 or workload.branches)
  end
  if cut > 0 then
    local message = "the load ended before %d of the branches from ctx:spawn, so what they had left to send "
      .. "was not sent. To keep a session open until its branches return, use ctx:wait"
    log.warn(message, cut)
  end
  return reason
end

return load_phase
