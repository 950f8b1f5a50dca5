-- One request from its submission to its record.
local measure = require("benchlua.client.measure")

---What the exchanges of a run share.
---@class Desk
---@field record fun(record: table, exchange: Exchange?)
---@field on_reply? fun(record: table, reply: benchlua.Reply, request: benchlua.Request)
---@field stop? { at_s: number, timed_out: boolean } why and when the load was ended

---@class Exchange: Waiter
---@field entry? MadeItem for a later stage, should its own end before it is sent
---@field desk Desk
---@field target Target
---@field request benchlua.Request
---@field framing string
---@field phase string
---@field index integer
---@field turn integer
---@field pacing "schedule"|"slot"|"burst"|"turn"
---@field due_s? number nil: when its slot frees
---@field tags table<string, string>
---@field check? benchlua.Check
---@field own_headers? table<string, string> where they differ from request to request
---@field wants_headers? boolean
---@field owner { on_exchange: fun(self: any, exchange: Exchange, reply: benchlua.Reply?, end_s: number) }
---@field trace? Trace
---@field out? Out
---@field error_s number
---@field harmed integer
---@field first_harmed? boolean
local Exchange = {}
Exchange.__index = Exchange

Exchange.on_frame = measure.frame

---A request that never left is `unsent` if its time had come, and otherwise never was.
---@param ending Ending
---@return table? record
---@return benchlua.Reply? reply
function Exchange:give_up(ending)
  local stop, overflow = self.desk.stop, ending.outcome == "overflow"
  local overdue = self.pacing == "schedule" and stop and self.due_s <= stop.at_s
  if not (overflow or overdue) then return nil end
  local record = measure.new_record(self, ending)
  record.unsent = true
  if not overflow then return record end
  local reply = measure.conclude(self, ending)
  reply.error = { kind = "client", message = "not sent: too many requests were in flight" }
  return record, reply
end

---@param ending Ending
function Exchange:on_end(ending)
  local desk, unsent = self.desk, ending.outcome == "dropped" or ending.outcome == "overflow"
  local record, reply = (unsent and self.give_up or measure.record)(self, ending)
  if record then desk.record(record, self) end
  if record and reply and desk.on_reply then desk.on_reply(record, reply, self.request) end
  if reply and self.trace then self.trace:done(reply, ending.sent_s) end
  self.owner:on_exchange(self, reply, ending.end_s)
end

local M = { to_micros = measure.to_micros, to_ms = measure.to_ms }

---@param fields table those of an Exchange
---@return Exchange
function M.new(fields)
  return setmetatable(fields, Exchange)
end

return M
