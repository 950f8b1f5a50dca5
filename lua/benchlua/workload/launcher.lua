-- Starts one workload's arrivals, and knows which are still open.
--
-- An arrival without a session is one request, which waits for its slot on the wire: no Lua stands
-- between a slot's end and its next request. A session waits there as a ticket, and then runs here.
local sessions = require("benchlua.workload.session")
local task_context = require("benchlua.workload.task_context")
local to_micros = require("benchlua.client.exchange").to_micros

local NO_LIMIT = 2 ^ 30

---@class Launcher
---@field sender Sender
---@field open integer arrivals that have not ended
---@field queued integer how many went to the wire's gate
---@field body_bytes number a running mean
---@field uses_sessions boolean
---@field origin_s number the start of measurement
---@field on_dropped? fun(index: integer, entry: MadeItem) a stage of a closed loop ended before its turn
---@field private services Services
---@field private desk Desk
---@field private sessions table<Session, boolean>
---@field private makers table<boolean, function> by whether the stage is a rehearsal
local Launcher = {}
Launcher.__index = Launcher

---@param stage Stage
---@return "schedule"|"slot"|"burst"
local function pacing_of(stage)
  return stage.scheduled and "schedule" or stage.concurrency and "slot" or "burst"
end

---@param stage Stage
---@param index integer
---@param due_s number
---@return benchlua.SessionContext
function Launcher:context(stage, index, due_s)
  return self.makers[stage.rehearsal or false](index, due_s - self.origin_s)
end

---@param stage Stage
---@param index integer
---@param entry MadeItem
---@param due_s number
---@param slots? integer
function Launcher:launch(stage, index, entry, due_s, slots)
  local wire, gate = self.services.loop.wire, self.sender.gate
  if self.uses_sessions then
    local session = sessions.new({
      services = self.services,
      sender = self.sender,
      owner = self,
      stage = stage,
      index = index,
      entry = entry,
      pacing = pacing_of(stage),
      due_s = stage.scheduled and due_s or nil,
      ticket = slots ~= nil,
    })
    self.sessions[session], self.open = true, self.open + 1
    if not slots then return session:start(due_s) end
    wire:command("ticket", gate, due_s, stage.number, slots, session)
  else
    local exchange, prepared = self.sender:prepare(entry.item, stage, index, entry.made)
    exchange.pacing, exchange.owner, exchange.due_s = pacing_of(stage), self, stage.scheduled and due_s or nil
    if entry.reusable then exchange.entry = entry end
    self.open, self.body_bytes = self.open + 1, self.body_bytes + (#prepared.body - self.body_bytes) / 8
    wire:request(exchange, prepared, due_s, gate, slots or NO_LIMIT, stage.number, false)
  end
  self.queued = self.queued + 1
end

---Records an arrival whose time came, and which was never started.
---@param stage Stage
---@param index integer
---@param due_s number
---@param end_s number
function Launcher:give_up(stage, index, due_s, end_s)
  self.desk.record({
    index = index,
    phase = stage.phase,
    session = index,
    turn = 1,
    pacing = "schedule",
    tags = self.sender:automatic_tags(stage),
    ok = false,
    cancelled = false,
    unsent = true,
    due_s = to_micros(due_s),
    end_s = to_micros(math.max(due_s, end_s)),
  })
end

---@param exchange table
---@param reply? benchlua.Reply
function Launcher:on_exchange(exchange, reply)
  self.open = self.open - 1
  if not reply and exchange.entry then self.on_dropped(exchange.index, exchange.entry) end
end

---@param session Session
---@param outcome "ended"|"dropped"
function Launcher:on_session(session, outcome)
  self.sessions[session], self.open = nil, self.open - 1
  if outcome == "ended" then return end
  local stop = self.desk.stop
  if stop and session.due_s and session.due_s <= stop.at_s then
    self:give_up(session.stage, session.index, session.due_s, stop.at_s)
  elseif session.entry.reusable then
    self.on_dropped(session.index, session.entry)
  end
end

---Ends everything that is open, as `desk.stop` says.
function Launcher:abort()
  for session in pairs(self.sessions) do
    session:drop(self.desk.stop)
  end
  self.services.loop.wire:command("abort", self.sender.gate, 0)
end

local M = {}

---@param services Services
---@param sender Sender
---@param desk Desk
---@param signs boolean a target signs its requests, which must happen shortly before each is sent
---@return Launcher
function M.new(services, sender, desk, signs)
  local launcher = { services = services, sender = sender, desk = desk, sessions = {}, origin_s = 0 }
  launcher.open, launcher.queued, launcher.body_bytes = 0, 0, 1024
  launcher.uses_sessions = signs or sender.workload.session ~= nil
  launcher.makers = {
    [true] = task_context.maker(services, sender, "warmup", "session", sessions.methods),
    [false] = task_context.maker(services, sender, "measure", "session", sessions.methods),
  }
  return setmetatable(launcher, Launcher)
end

return M
