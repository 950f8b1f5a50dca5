-- The script thread's event loop: the wire's events, and coroutines that sleep or wait for them.
local errors = require("benchlua.util.errors")
local heap = require("benchlua.util.heap")
local system = require("benchlua.native.system")

local LONGEST_WAIT_S = 0.1
-- After so many batches of events, timers and arrivals get their turn.
local BATCHES_PER_STEP = 4
local SUSPENDED = {}

---@class Task
---@field thread? thread
---@field at? number when its sleep ends, on the monotonic clock
---@field wake_s? number the same on the wire's clock, for a task of a session
---@field slept? boolean its last step was a ctx:sleep
---@field on_return? fun(self: Task)
---@field on_error? fun(self: Task, failure: benchlua.Error)
---@field dropped? boolean it is never resumed
---@field session? Session
---@field clock_s? number when its next step is due, which may be before or after now

---@class Loop
---@field wire Wire
---@field current? Task
---@field failure? benchlua.Error the first thing that the script raised
---@field patient? boolean Ctrl-C has been seen to, so only another ends what runs now
---@field private sleepers Task[]
---@field private behind boolean events may be waiting
local Loop = {}
Loop.__index = Loop

---@param failure benchlua.Error
function Loop:fail(failure)
  self.failure = self.failure or failure
end

---@param task Task
function Loop:resume(task)
  if task.dropped or task.session and task.session.dropped then return end
  local outer, thread = self.current, task.thread --[[@as thread]]
  self.current = task
  local ok, result = coroutine.resume(thread)
  self.current = outer
  if ok and result == SUSPENDED then return end
  if ok and coroutine.status(thread) == "dead" then return task.on_return and task:on_return() end
  local failure =
    errors.explain(ok and "coroutine.yield cannot be used here: use ctx:sleep" or result, thread)
  if task.on_error then task:on_error(failure) end
  self:fail(failure)
end

---Runs `body` until it first waits.
---@param task Task
---@param body function
function Loop:start(task, body)
  task.thread = coroutine.create(body)
  self:resume(task)
end

---@param what string the call that needs to wait
---@return Task
function Loop:task(what)
  local task = self.current
  if not task or task.thread ~= coroutine.running() then
    errors.misuse(
      "%s must be called by a session, setup, teardown or ctx:spawn, outside any coroutine of yours",
      what
    )
  end
  return task --[[@as Task]]
end

---Returns when somebody resumes the running task.
function Loop.suspend()
  coroutine.yield(SUSPENDED)
end

---@param task Task the running one
---@param seconds number
function Loop:sleep(task, seconds)
  task.at, task.wake_s = system.now() + seconds, task.clock_s and self.wire:now() + seconds
  heap.push(self.sleepers, task)
  self.suspend()
end

---A session's sleep ends by the wire's clock. Call this when that has been started anew.
function Loop:restart_sleeps()
  local sleepers, origin = self.sleepers, system.now() - self.wire:now()
  self.sleepers = {}
  for _, task in ipairs(sleepers) do
    task.at = task.wake_s and origin + task.wake_s or task.at
    heap.push(self.sleepers, task)
  end
end

---Waits for something to happen, at most `timeout_s`, and handles it.
---@param timeout_s number
function Loop:step(timeout_s)
  local wire, sleepers = self.wire, self.sleepers
  wire:flush()
  if not self.behind then
    wire:wait(math.min(timeout_s, LONGEST_WAIT_S, sleepers[1] and sleepers[1].at - system.now() or math.huge))
  end
  for _ = 1, BATCHES_PER_STEP do
    self.behind = wire:dispatch()
    if not self.behind then break end
    wire:flush()
  end
  local now = system.now()
  while sleepers[1] and sleepers[1].at < now do
    self:resume(heap.pop(sleepers))
    wire:flush()
  end
end

---Steps until `done` holds; raises on Ctrl-C, or what the script raised.
---@param done fun(): any
function Loop:run_until(done)
  while true do
    if self.failure then error(self.failure, 0) end
    if done() then return end
    if system.interrupted() and not self.patient then errors.raise(errors.EXIT.interrupted, "interrupted") end
    self:step(LONGEST_WAIT_S)
  end
end

---Runs `body` as a task, to its end.
---@param body function
function Loop:call(body)
  local task = {}
  self:start(task, body)
  self:run_until(function()
    return coroutine.status(task.thread) == "dead"
  end)
end

local M = {}

---@param wire Wire
---@return Loop
function M.new(wire)
  return setmetatable({ wire = wire, sleepers = {}, behind = false }, Loop)
end

return M
