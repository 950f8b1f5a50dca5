-- One timed request, from its submission to its record.
local borrow = require("benchlua.reply.decode").borrow
local measure = require("benchlua.client.measure")

---When the load was ended, and whether that was because `drain` ran out.
---@alias Stop { at_s: number, timed_out: boolean }

---@class ExchangeOwner the workload that sent it
---@field stop? Stop
---@field on_exchange fun(self: any, exchange: Exchange, record: Record?, reply: benchlua.Reply?, end_s: number)

---@class Exchange: Waiter
---@field owner ExchangeOwner
---@field client Client
---@field target Target
---@field request benchlua.Request
---@field framing string
---@field phase string
---@field index integer
---@field turn integer
---@field pacing Pacing|"turn"
---@field due_s? number nil: when its slot frees
---@field tags table<string, string>
---@field check? benchlua.Check
---@field row? table of the dataset, for the check
---@field sent? Excerpt of the body, in case the exchange is kept
---@field on_reply? fun(reply: benchlua.Reply?, end_s: number) of a task that waits for it
---@field entry? ItemEntry for a later stage, should its own end before it is sent
---@field keyed_tokens? integer of its prompt, at most, that were made to be shared
---@field history_share? number|false of its prompt that is an earlier conversation
---@field own_headers? table<string, string> where they differ from request to request
---@field wants_headers? boolean
---@field trace? Trace
---@field state? table what `out.state` starts as
---@field add_figures? fun(self: Exchange, record: Record) those of its transport
---@field out? Out this and the rest are client.measure's
---@field error_s number
---@field harmed integer
---@field first_harmed? boolean
local Exchange = {}
Exchange.__index = Exchange

Exchange.on_frame = measure.frame

---@param bytes ffi.cdata*
---@param size integer
---@return table? event nil if the frame's text is needed
function Exchange:decode_in_place(bytes, size)
  if self.trace then return nil end
  return borrow(self.target.backend, self.framing, bytes, size)
end

---A request that never left is `unsent` if its time had come, and otherwise has no record.
---@param ending Ending
---@return Record? record
---@return benchlua.Reply? reply
function Exchange:give_up(ending)
  local stop, overflow = self.owner.stop, ending.outcome == "overflow"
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
  local unsent = ending.outcome == "dropped" or ending.outcome == "overflow"
  local record, reply = (unsent and self.give_up or measure.record)(self, ending)
  if reply and self.trace then self.trace:done(reply, ending.sent_s) end
  self.owner:on_exchange(self, record, reply, ending.end_s)
end

return Exchange
