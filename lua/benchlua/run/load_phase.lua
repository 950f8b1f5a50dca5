-- Runs the load: feeds the wire and reads its events until all is done, or something ends it.
local errors = require("benchlua.util.errors")
local system = require("benchlua.native.system")

local drive = {}

---Builds what is due first while the clock stands still, so that the load starts on time.
---@param loop Loop
---@param feeders Feeder[]
function drive.prefill(loop, feeders)
  loop.wire:stop_clock(true)
  for _, feeder in ipairs(feeders) do
    repeat
      local wake_s = feeder:feed(0)
      if loop.failure then error(loop.failure, 0) end
      if system.interrupted() then errors.raise(errors.EXIT.interrupted, "interrupted") end
    until wake_s > 0
    if feeder:is_endless_burst() then
      errors.usage(
        "the load has no end, and would go all at once: give it `requests`, `rate` or `concurrency`"
      )
    end
    feeder.running = true
  end
  loop.wire:stop_clock(false)
end

---@param feeder Feeder
---@param desk Desk
---@param stop { at_s: number, timed_out: boolean }
local function abort(feeder, desk, stop)
  if feeder.aborted then return end
  desk.stop = stop
  feeder:abort(stop)
end

---@param loop Loop
---@param feeders Feeder[]
---@param desk Desk
---@param monitor? Monitor
---@param recorder Recorder
---@return string? reason why it ended early
local function feed_and_read(loop, feeders, desk, monitor, recorder)
  local wire = loop.wire
  while true do
    local now_s, wake_s, open = wire:now(), monitor and monitor.next_s or math.huge, false
    if system.interrupted() then return "interrupted" end
    if loop.failure then return "the scenario raised an error" end
    if recorder.failure then return "results could not be written" end
    if monitor and now_s >= wake_s and monitor:tick(now_s) then return "overflow" end
    for _, feeder in ipairs(feeders) do
      if not feeder.aborted then
        local deadline_s = feeder:drain_deadline()
        wake_s = math.min(wake_s, feeder:feed(now_s), deadline_s)
        if now_s >= deadline_s then abort(feeder, desk, { at_s = now_s, timed_out = true }) end
        open = open or not feeder:is_done()
      end
    end
    if not open then return nil end
    loop:step(wake_s - wire:now())
  end
end

---@param loop Loop
---@param feeders Feeder[]
---@param desk Desk
---@param recorder Recorder
---@param monitor? Monitor
---@return string? reason why it ended early; "overflow" if the wire's events went unread
function drive.run(loop, feeders, desk, recorder, monitor)
  local ok, reason = xpcall(feed_and_read, errors.explain, loop, feeders, desk, monitor, recorder)
  if not ok then
    loop:fail(reason --[[@as benchlua.Error]])
    reason = "the scenario raised an error"
  end
  for _, feeder in ipairs(reason and feeders or {}) do
    abort(feeder, desk, { at_s = loop.wire:now(), timed_out = false })
  end
  while loop.wire.gated > 0 do
    loop:step(0.01)
  end
  return reason --[[@as string?]]
end

return drive
