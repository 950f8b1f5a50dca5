-- A session: the user's function, run as a task for one arrival.
--
-- Each task has a clock of its own: when its next step is due. Replies and sleeps move that clock,
-- and requests are due by it, so a script that falls behind shows as lag and not as think time.
local channels = require("benchlua.client.channel")
local errors = require("benchlua.util.errors")
local round = require("benchlua.record.round")
local tables = require("benchlua.util.tables")
local tags = require("benchlua.client.tags")
local task_context = require("benchlua.workload.task_context")

local SIGN_AHEAD_S = 0.05

---@class Session: Task, Waiter
---@field workload Workload
---@field loop EventLoop
---@field stage Stage
---@field index integer
---@field entry ItemEntry
---@field due_s? number nil until a closed loop gives it a slot
---@field holds_slot boolean
---@field tags table<string, string>
---@field turns integer
---@field queued_s number how long it waited for its slot
---@field cancelled? boolean
---@field why? string it failed
---@field origin_s number where its ctx.time starts, on the wire's clock
local Session = {}
Session.__index = Session

local Methods = tables.copy(task_context.methods)

---Sends them together, and waits for all.
---@param family ContextFamily
---@param requests (benchlua.Request|string)[]
---@return benchlua.Reply[]
function Methods.send_all(ctx, family, requests)
  local client = family.owner.run.client
  local loop, task = client.loop, client.loop:task("ctx:send")
  local session = task.session or errors.misuse("only a session can send")
  if type(requests) ~= "table" or #requests == 0 and next(requests) then
    errors.misuse("ctx:send_all takes a list of requests")
  elseif #requests == 0 then
    return {}
  end
  local workload, stage = session.workload, session.stage
  -- The first turn counts as the arrival, so a branch leaves it to the session if both send at once.
  if session.turns == 0 then loop:give_way(task, session) end
  -- A branch may outlive its session, but must not keep the run going.
  if session.results and not workload:is_running() then loop.suspend() end
  session.entry.keyed_tokens = ctx.keyed_tokens
  local replies, exchanges, prepared, left, signs = {}, {}, {}, #requests, false
  for i, given in ipairs(requests) do
    local function on_reply(reply, end_s)
      if not reply then return end -- it was never sent, since the load is ending
      replies[i], left, task.clock_s = reply, left - 1, math.max(task.clock_s, end_s)
      if left == 0 then loop:resume(task) end
    end
    local turn = session.turns + i
    local due_s = task.clock_s - (turn == 1 and session.queued_s or 0)
    exchanges[i], prepared[i] =
      workload:prepare(given, session.entry, stage, session.index, turn, due_s, on_reply)
    signs = signs or prepared[i].sign
  end
  session.turns = session.turns + #requests
  if signs then loop:sleep_until(task, task.clock_s - SIGN_AHEAD_S) end
  for i, exchange in ipairs(exchanges) do
    client:submit(exchange, prepared[i], task.clock_s, workload.gate, 0, stage.number, true)
    prepared[i] = nil
  end
  loop.suspend()
  task.slept, task.last_failure = false, nil
  for _, reply in ipairs(replies) do
    task.last_failure = reply.error and reply.error.message or task.last_failure
  end
  session.last_failure = task.last_failure
  return replies
end

---@param request benchlua.Request|string
---@return benchlua.Reply
function Methods.send(ctx, _, request)
  return ctx:send_all({ request or false })[1]
end

---Marks the session as failed. It does not end it: `return` does.
---@param family ContextFamily
---@param why? string
function Methods.fail(_, family, why)
  local session = family.owner.run.client.loop:task("ctx:fail").session
  if session then session.why = session.why or tostring(why or "ctx:fail") end
end

---Marks the session as cut short, so that it counts as neither a success nor a failure. `return` ends it.
---@param family ContextFamily
function Methods.cancel(_, family)
  local session = family.owner.run.client.loop:task("ctx:cancel").session
  if session then session.cancelled = true end
end

---@param family ContextFamily
---@return number seconds from ctx:now() until the load's `duration` is over; infinite without one
function Methods.time_left(ctx, family)
  local left_s = -ctx:now()
  for _, stage in ipairs(family.owner.stages) do
    if not stage.warmup then left_s = left_s + (stage.duration or math.huge) end
  end
  return left_s
end

---@param ctx bl.SessionContext
local function send_item(ctx)
  ctx:send(ctx.item)
end

---@param start_s number
function Session:start(start_s)
  local workload, entry, phase = self.workload, self.entry, self.stage.item_phase
  self.session, self.clock_s, self.turns, self.due_s = self, start_s, 0, self.due_s or start_s
  self.queued_s, self.origin_s = start_s - self.due_s, workload.origin_s
  self.tags =
    tags.merge(workload:automatic_tags(self.stage), type(entry.item) == "table" and entry.item.tags or nil)
  local ctx = workload.contexts[phase](self.index, self.due_s - self.origin_s)
  ctx.item, ctx.generated = entry.item, entry.generated and tables.deep_copy(entry.generated)
  ctx.keyed_tokens = entry.keyed_tokens or 0
  if not ctx.generated and workload.items:fresh_prefix(phase, self.index) then
    ctx.generated = { heads = {}, images = {} } -- so that a fresh prefix leaves generated text at its length
  end
  self.entry = { generated = ctx.generated, item = workload.check and entry.item }
  self.author = workload.session or workload.items.author
  self.loop:start(self, function()
    (workload.session or send_item)(ctx)
    self.loop:sleep_until(self, self.clock_s)
  end)
end

---@param end_s number
---@param why? string it failed
---@param cancelled? boolean
function Session:report(end_s, why, cancelled)
  if not self.workload.session then return end
  self.workload.run:event({
    type = "session",
    index = self.index,
    phase = self.stage.phase,
    ok = not (why or cancelled),
    why = why and tags.clean(why),
    cancelled = cancelled,
    due_s = round.seconds(self.due_s --[[@as number]]),
    end_s = round.seconds(end_s),
    turns = self.turns,
    tags = self.tags,
  })
end

function Session:on_finish()
  local wire, failure = self.loop.wire, self.failure
  local why = failure and failure.message or self.why or self.last_failure
  self:report(failure and wire:now() or self.clock_s, why, not why and self.cancelled or nil)
  if self.entry.channels then channels.close_all(self.entry, self.clock_s) end
  if self.holds_slot and not failure then wire:command("release", self.workload.gate, self.clock_s) end
  self.workload:on_session(self, true)
end

---@param time_s number
function Session:on_slot(time_s)
  if self.dropped then return self:on_end() end
  local ok, failure = xpcall(self.start, errors.explain, self, time_s)
  if not ok then
    self.loop:fail(failure --[[@as benchlua.Error]])
  end
end

---Its ticket never got a slot.
function Session:on_end()
  self.workload:on_session(self, false)
end

---Ends it from outside. Its open requests are the wire's to end.
---@param stop Stop
function Session:drop(stop)
  self.dropped = true
  self.loop:report_failed_branches(self)
  if not self.thread or self.due_s > stop.at_s then return end
  self:report(
    stop.at_s,
    stop.timed_out and "still open when `drain` ran out" or nil,
    not stop.timed_out or nil
  )
end

local M = { methods = Methods }

---@param workload Workload
---@param stage Stage
---@param index integer
---@param entry ItemEntry
---@param due_s? number
---@param holds_slot boolean
---@return Session
function M.new(workload, stage, index, entry, due_s, holds_slot)
  local session = { workload = workload, stage = stage, index = index, entry = entry, due_s = due_s }
  session.loop, session.holds_slot = workload.run.client.loop, holds_slot
  return setmetatable(session, Session)
end

return M
