-- An exchange over a WebSocket. The wire cannot tell where a reply ends, so the turn tells it.
local Exchange = require("benchlua.client.exchange")
local measure = require("benchlua.client.measure")
local pack = require("benchlua.native.messages")
local stopwatches = require("benchlua.record.stopwatches")
local to_ms = require("benchlua.record.round").to_ms

---@class Turn: Exchange
---@field channel Channel
---@field message_lag_ms number[]
---@field messages_sent integer
---@field started_s table<integer, number> by stopwatch
---@field speaks? boolean a message that marks the end of the user's speech has yet to leave
---@field ended_s? number when the message came that finished or failed the reply
local Turn = setmetatable({}, Exchange)
Turn.__index = Turn

---@param mark integer
---@return boolean
local function ends_speech(mark)
  return mark > 0 and stopwatches.LIST[mark].stops ~= "finish"
end

---@param exchange table the fields of an Exchange
---@param prepared Prepared
---@return Turn
function Turn.new(exchange, prepared)
  exchange.channel = prepared.channel
  exchange.message_lag_ms, exchange.started_s, exchange.messages_sent = {}, {}, 0
  for _, message in ipairs(prepared.messages) do
    exchange.speaks = exchange.speaks or ends_speech(message.mark)
  end
  return setmetatable(exchange, Turn)
end

---@param time_s number
---@param lag_s number
---@param mark integer
function Turn:on_sent(time_s, lag_s, mark)
  if self.ended_s then return end
  self.messages_sent = self.messages_sent + 1
  self.message_lag_ms[self.messages_sent] = to_ms(lag_s)
  if mark > 0 then self.started_s[mark] = time_s end
  if ends_speech(mark) then self.speaks = false end
end

---@param text string
---@param name string?
---@param time_s number
---@param kind integer
---@param error_s number
function Turn:on_frame(text, name, time_s, kind, error_s)
  if self.ended_s then return end
  measure.frame(self, text, name, time_s, kind, error_s)
  local out, channel = assert(self.out), self.channel
  if not (out.answers or out.finished or out.error) then return end
  local wire, route, number = self.client.loop.wire, assert(channel.target.route), assert(channel.number)
  for _, message in ipairs(out.answers or {}) do
    wire:follow_up("send", route, number, time_s, pack({ message }))
  end
  out.answers = nil
  if not (out.finished or out.error) then return end
  if self.speaks and not out.error then
    out.error =
      { kind = "server", code = "cut_off", message = "the reply ended before the user's speech did" }
  end
  self.ended_s, self.error_s = time_s, math.max(self.error_s, error_s)
  -- After a failure the server may still be in mid-reply, which the next turn would take for its own.
  if out.error or not channel.keeper then return channel:close(time_s) end
  wire:follow_up("end_turn", route, number, time_s)
end

---@param record Record
function Turn:add_figures(record)
  record.message_lag_ms = self.message_lag_ms[1] and self.message_lag_ms
  local out = self.out --[[@as Out]]
  local stop_s = { last_content = out.last_s, finish = out.finish_s }
  stop_s.first_content = out.playback and out.playback.first_s or out.first_answer_s
  for number, start_s in pairs(self.started_s) do
    local stopwatch = stopwatches.LIST[number]
    local seconds = stop_s[stopwatch.stops] and stop_s[stopwatch.stops] - start_s
    -- An answer that cuts the speaker off must show, as a negative time. Text that is ready early is not late.
    record[stopwatch.key] = seconds
      and to_ms(stopwatch.stops == "first_content" and seconds or math.max(0, seconds))
  end
end

---@param ending Ending
function Turn:on_end(ending)
  local channel, out = self.channel, self.out
  if self.ended_s then
    -- Whatever befell the connection after that message is the next turn's to report.
    ending.outcome, ending.code, ending.end_s = "done", nil, self.ended_s
  elseif ending.outcome == "done" and ending.sent and not (out and out.backend.end_marker == false) then
    ending.outcome, ending.code = "truncated", "cut_short" -- the message has the close code
  end
  channel.busy = false
  if not (self.ended_s and channel.keeper) then channel:close(ending.end_s) end
  Exchange.on_end(self, ending)
end

return Turn
