-- A session: the user's function, run as a coroutine for one arrival.
--
-- Each task has a clock of its own: when its next step is due. Replies and sleeps move that clock,
-- and requests are due by it, so a script that falls behind shows as lag and not as think time.
local errors = require("benchlua.util.errors")
local http = require("benchlua.client.http")
local tables = require("benchlua.util.tables")
local tags = require("benchlua.client.tags")
local task_context = require("benchlua.workload.task_context")
local to_micros = require("benchlua.client.exchange").to_micros

local SIGN_AHEAD_S = 0.05

---@class Session: Task, Waiter
---@field services Services
---@field sender Sender
---@field stage Stage
---@field index integer
---@field entry MadeItem
---@field pacing "schedule"|"slot"|"burst"
---@field due_s? number nil until a closed loop gives it a slot
---@field ticket boolean it waits for a slot, and holds it
---@field owner Launcher
---@field tags table<string, string>
---@field turns integer
---@field queued_s number how long it waited for its slot
---@field why? string it failed
---@field last_failure? string of its last request
---@field made? Made
---@field returned? boolean
---@field origin_s number where its ctx.time starts, on the wire's clock
local Session = {}
Session.__index = Session

---@class benchlua.SessionContext: benchlua.TaskContext
---@field item any the dataset's
local Methods = tables.copy(task_context.methods)

---The requests of one ctx:send_all, and the task that waits for them.
---@class Batch
---@field task Task
---@field loop Loop
---@field replies benchlua.Reply[]
---@field first_turn integer
---@field left integer
local Batch = {}
Batch.__index = Batch

---@param exchange Exchange
---@param reply? benchlua.Reply
---@param end_s number
function Batch:on_exchange(exchange, reply, end_s)
  local task = self.task
  if not reply then return end -- it was never sent, since the load is ending
  self.replies[exchange.turn - self.first_turn + 1], self.left = reply, self.left - 1
  task.clock_s = math.max(task.clock_s, end_s)
  if self.left == 0 then self.loop:resume(task) end
end

---@param given any
---@param turn integer
---@param task Task
---@return Exchange
---@return Prepared
function Session:prepare(given, turn, task)
  local exchange, prepared = self.sender:prepare(given, self.stage, self.index, self.made)
  exchange.turn, exchange.pacing = turn, turn == 1 and self.pacing or "turn"
  exchange.due_s = task.clock_s - (turn == 1 and self.queued_s or 0)
  if self.sender.workload.session then
    exchange.tags = tables.merge({ turn = tostring(turn) }, exchange.tags)
  end
  return exchange, prepared
end

---Sends them together, and waits for all.
---@param requests (benchlua.Request|string)[]
---@return benchlua.Reply[]
function Methods:send_all(requests)
  local loop = self.services.loop
  local task = loop:task("ctx:send")
  local session = task.session or errors.misuse("only a session can send")
  if type(requests) ~= "table" or #requests == 0 and next(requests) then
    errors.misuse("ctx:send_all takes a list of requests")
  elseif #requests == 0 then
    return {}
  end
  -- What a session spawned may outlive it, but must not keep the run going.
  if session.returned and not self:running(session.sender.workload.name) then loop.suspend() end
  local batch = { task = task, loop = loop, replies = {}, first_turn = session.turns + 1, left = #requests }
  local exchanges, prepared, signed = {}, {}, false
  session.turns = session.turns + #requests
  for i, given in ipairs(requests) do
    exchanges[i], prepared[i] = session:prepare(given, batch.first_turn + i - 1, task)
    exchanges[i].owner, signed = setmetatable(batch, Batch), signed or exchanges[i].target.sign
  end
  local early_s = task.clock_s - loop.wire:now() - SIGN_AHEAD_S
  if signed and early_s > 0 then loop:sleep(task, early_s) end
  for i, exchange in ipairs(exchanges) do
    if exchange.target.sign then
      http.sign(exchange.target, prepared[i])
      exchange.own_headers = prepared[i].headers
    end
    loop.wire:request(exchange, prepared[i], task.clock_s, session.sender.gate, 0, session.stage.number, true)
    prepared[i] = nil
  end
  loop.suspend()
  task.slept, session.last_failure = false, nil
  for _, reply in ipairs(batch.replies) do
    session.last_failure = reply.error and reply.error.message or session.last_failure
  end
  return batch.replies
end

---@param request benchlua.Request|string
---@return benchlua.Reply
function Methods:send(request)
  return self:send_all({ request or false })[1]
end

---Marks the session as failed. It does not end it: `return` does.
---@param why? string
function Methods:fail(why)
  local session = self.services.loop:task("ctx:fail").session
  if session then session.why = session.why or tostring(why or "ctx:fail") end
end

---@param ctx benchlua.SessionContext
local function send_item(ctx)
  ctx:send(ctx.item)
end

---@param start_s number
function Session:start(start_s)
  local item, loop = self.entry.item, self.services.loop
  self.session, self.clock_s, self.turns, self.due_s = self, start_s, 0, self.due_s or start_s
  self.queued_s = start_s - self.due_s
  self.tags = tags.merge(self.sender:automatic_tags(self.stage), type(item) == "table" and item.tags or nil)
  local ctx = self.owner:context(self.stage, self.index, self.due_s)
  self.origin_s = self.due_s - ctx.time
  ctx.item, ctx.made = item, self.entry.made and tables.deep_copy(self.entry.made)
  if
    not ctx.made and self.sender.items:opening(self.stage.rehearsal and "warmup" or "measure", self.index)
  then
    ctx.made = { heads = {}, images = {} } -- so that a new opening leaves made-up text at its length
  end
  self.made, self.entry = ctx.made, nil
  local body = self.sender.workload.session or send_item
  loop:start(self, function()
    body(ctx)
    local early_s = self.clock_s - loop.wire:now()
    if early_s > 0 then loop:sleep(self, early_s) end
  end)
end

---@param end_s number
---@param why? string it failed
---@param cancelled? boolean
function Session:report(end_s, why, cancelled)
  if not self.sender.workload.session then return end
  self.services.event({
    type = "session",
    index = self.index,
    phase = self.stage.phase,
    ok = not (why or cancelled),
    why = why and tags.clean(why),
    cancelled = cancelled,
    due_s = to_micros(self.due_s --[[@as number]]),
    end_s = to_micros(end_s),
    turns = self.turns,
    tags = self.tags,
  })
end

function Session:on_return()
  self.returned = true
  self:report(self.clock_s, self.why or self.last_failure)
  if self.ticket then self.services.loop.wire:command("release", self.sender.gate, self.clock_s) end
  self.owner:on_session(self, "ended")
end

---@param failure benchlua.Error
function Session:on_error(failure)
  self:report(self.services.loop.wire:now(), failure.message)
  self.owner:on_session(self, "ended")
end

---@param time_s number
function Session:on_slot(time_s)
  if self.dropped then return self:on_end() end
  local ok, failure = xpcall(self.start, errors.explain, self, time_s)
  if not ok then
    self.services.loop:fail(failure --[[@as benchlua.Error]])
  end
end

---Its ticket never got a slot.
function Session:on_end()
  self.owner:on_session(self, "dropped")
end

---Ends it from outside. Its open requests are the wire's to end.
---@param stop { at_s: number, timed_out: boolean }
function Session:drop(stop)
  self.dropped = true
  if not self.thread or self.due_s > stop.at_s then return end
  self:report(
    stop.at_s,
    stop.timed_out and "still open when `drain` ran out" or nil,
    not stop.timed_out or nil
  )
end

local M = { methods = Methods }

---@param fields table all of a Session but what it keeps itself
---@return Session
function M.new(fields)
  return setmetatable(fields, Session)
end

return M
