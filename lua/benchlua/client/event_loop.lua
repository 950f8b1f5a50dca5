-- The script thread's event loop: the wire's events, and tasks: coroutines that sleep, or wait for
-- those events or for each other.
local errors = require("benchlua.util.errors")
local heap = require("benchlua.util.heap")
local system = require("benchlua.native.system")

local LONGEST_WAIT_S = 0.25
-- After so many batches of events, timers and arrivals get their turn.
local BATCHES_PER_STEP = 4
local SUSPENDED, NONE = {}, {}

---@param ok boolean
---@param ... any what a coroutine yielded, returned or raised
---@return boolean ok
---@return table? values nil if it only waits
local function collect(ok, ...)
  return ok, ... ~= SUSPENDED and { n = select("#", ...), ... } or nil
end

---@class Task
---@field thread? thread
---@field at? number when its sleep ends, on the monotonic clock
---@field wake_s? number the same on the wire's clock, for a task of a session
---@field slept? boolean its last step was a ctx:sleep
---@field author? function the user's, for errors to point at
---@field parent? Task the one that spawned it
---@field results? table what it returned, with the count in `n`; set once it has ended
---@field failure? benchlua.Error what it raised
---@field last_failure? string of its last request
---@field on_finish? fun(self: Task)
---@field package waiters? Task[] to resume when it has ended
---@field package next_up? Task[] to resume when it next waits
---@field package failed? Task[] its branches that have raised
---@field package joined? boolean somebody waits for it, or has
---@field dropped? boolean of a session: it and its branches are never resumed
---@field session? Session
---@field clock_s? number when its next step is due, which may be before or after now

---@class EventLoop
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

---Ends the run if a branch of this task has raised, and nobody waits for that branch.
---@param task Task
function Loop:report_failed_branches(task)
  for _, branch in ipairs(task.failed or NONE) do
    if not branch.joined then self:fail(branch.failure) end
  end
end

---@private
---@param task Task that has returned or raised
function Loop:finish(task)
  local parent = task.parent
  if task.failure and parent and not parent.results then
    parent.failed = parent.failed or {}
    table.insert(parent.failed, task)
  elseif task.failure and not task.joined then
    self:fail(task.failure)
  end
  self:report_failed_branches(task)
  if task.on_finish then task:on_finish() end
  for _, waiter in ipairs(task.waiters or NONE) do
    self:resume(waiter)
  end
end

---@param task Task
---@param ... any for its body, the first time
function Loop:resume(task, ...)
  if task.session and task.session.dropped then return end
  local outer, thread, blamed = self.current, assert(task.thread), errors.blame(task.author)
  self.current = task
  local ok, results = collect(coroutine.resume(thread, ...))
  if results and not (ok and coroutine.status(thread) == "dead") then
    task.failure =
      errors.explain(ok and "coroutine.yield cannot be used here: use ctx:sleep" or results[1], thread)
  end
  errors.blame(blamed)
  local next_up = task.next_up
  self.current, task.next_up = outer, nil
  for _, other in ipairs(next_up or NONE) do
    self:resume(other)
  end
  if not results then return end
  task.results = results
  self:finish(task)
end

---Runs `body` until it first waits.
---@param task Task
---@param body function
---@param argument? any
function Loop:start(task, body, argument)
  task.thread = coroutine.create(body)
  self:resume(task, argument)
end

---If `other` has started or woken the running task, lets it go on first, until it waits.
---@param task Task the running one
---@param other Task
function Loop.give_way(_, task, other)
  if coroutine.status(other.thread) ~= "normal" then return end
  other.next_up = other.next_up or {}
  table.insert(other.next_up, task)
  Loop.suspend()
end

---Waits until all of `branches` have ended. The task's clock is then the latest of theirs and its own.
---@param task Task the running one
---@param branches Task[]
---@return benchlua.Error? failure of the first that raised
function Loop:join(task, branches)
  local failure
  for _, branch in pairs(branches) do
    branch.joined = true
  end
  for _, branch in pairs(branches) do
    local end_s = branch.clock_s
    if not branch.results then
      branch.waiters = branch.waiters or {}
      table.insert(branch.waiters, task)
      self.suspend()
      end_s = branch.clock_s or self.wire:now()
    end
    task.clock_s, failure =
      task.clock_s and math.max(task.clock_s, end_s or task.clock_s), failure or branch.failure
  end
  return failure
end

---@return Task? task if the calling code is one, and so may wait
function Loop:running_task()
  local task = self.current
  return task and task.thread == coroutine.running() and task or nil
end

---@param what string the call that needs to wait
---@return Task
function Loop:task(what)
  local message =
    "%s must be called by a session, setup, teardown or ctx:spawn, outside any coroutine of yours"
  return self:running_task() or errors.misuse(message, what)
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

---@param task Task the running one
---@param time_s number on the wire's clock; it returns at once if that has passed
function Loop:sleep_until(task, time_s)
  local early_s = time_s - self.wire:now()
  if early_s > 0 then self:sleep(task, early_s) end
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
    wire:wait(math.min(timeout_s, sleepers[1] and sleepers[1].at - system.now() or math.huge))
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
---@param argument? any
function Loop:call(body, argument)
  local task = { author = body }
  self:start(task, body, argument)
  self:run_until(function()
    return task.results
  end)
end

local M = { LONGEST_WAIT_S = LONGEST_WAIT_S }

---@param wire Wire
---@return EventLoop
function M.new(wire)
  return setmetatable({ wire = wire, sleepers = {}, behind = false }, Loop)
end

return M
