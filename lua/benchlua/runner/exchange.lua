-- One request from its submission to its record.
local errors = require("benchlua.util.errors")
local headers = require("benchlua.util.headers")
local replies = require("benchlua.api.reply")
local secrets = require("benchlua.util.secrets")
local tags = require("benchlua.runner.tags")
local tokens = require("benchlua.runner.tokens")

local floor, decode_frame = math.floor, replies.frame

-- A frame whose time may be wrong by more than this counts against the verdict.
local HARM_S = 0.01
local TAIL_BYTES = 256
local UNTIDY_CLOSES = { truncated = true, cancelled = true, timeout = true }
local USUAL_REASONS = { stop = true, length = true }

---@class benchlua.Reply: Reply
---@field status? integer
---@field cancelled boolean
---@field ttft? number seconds
---@field e2el? number seconds
---@field headers table<string, string> by lower-case name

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

---@param seconds number
---@return number
local function to_ms(seconds)
  return floor(seconds * 1e6 + 0.5) / 1e3
end

---@param seconds number
---@return number
local function to_micros(seconds)
  return floor(seconds * 1e6 + 0.5) / 1e6
end

---@param text string
---@param name string?
---@param time_s number
---@param kind integer
---@param error_s number
function Exchange:on_frame(text, name, time_s, kind, error_s)
  local out = self.out
  if not out then
    out = replies.new(self.target.backend, self.framing)
    self.out = out
  end
  if decode_frame(out, text, name, time_s, kind) and error_s > 0 then
    self.error_s = math.max(self.error_s, error_s)
    if error_s > HARM_S then
      self.harmed, self.first_harmed = self.harmed + 1, self.first_harmed or out.frames == 1
    end
  end
  if self.trace then self.trace:frame(text, name, time_s, out) end
end

---@param ending Ending
---@return string
local function refusal_words(ending)
  local words, place = replies.server_words(ending:body()), headers.parse(ending:head()).location
  if ending.status < 400 and place then
    return replies.server_words(("a redirect to %s, which is not followed"):format(place))
  end
  return words ~= "" and words or "no message"
end

---@param ending Ending
---@param desk Desk
---@return Problem? problem of the transfer itself
local function transfer_problem(ending, desk)
  local outcome = ending.outcome
  if outcome == "aborted" then
    return desk.stop.timed_out and { kind = "timeout", message = "still open when `drain` ran out" } or nil
  elseif ending.status >= 300 and outcome ~= "client" then
    return { kind = "http", message = refusal_words(ending) }
  elseif outcome ~= "done" and outcome ~= "cancelled" then
    return { kind = outcome, message = replies.server_words(ending:message()) }
  end
end

---Only the newest short-lived secrets are remembered, and this request's may be older by now.
function Exchange:recall_secrets()
  for name, value in pairs(self.own_headers) do
    secrets.add_header(name, tostring(value), true)
  end
  local problem = self.out and self.out.error
  if problem then problem.message = secrets.redact(problem.message) end
end

---@param ending Ending
---@return benchlua.Reply
function Exchange:conclude(ending)
  if self.own_headers then self:recall_secrets() end
  local out, outcome = self.out or replies.new(self.target.backend, self.framing), ending.outcome
  local said = out.error
  local reply = replies.close(out, outcome == "done") --[[@as benchlua.Reply]]
  self.out, reply.cancelled, reply.status = out, false, ending.status > 0 and ending.status or nil
  if outcome ~= "done" or ending.status >= 300 then
    -- The server's own words say more than how the connection then ended; and a reply that was
    -- complete is not undone by an untidy close.
    local complete = out.finished and UNTIDY_CLOSES[outcome]
    reply.error = said or not complete and transfer_problem(ending, self.desk) or nil
    reply.cancelled = not (reply.error or complete)
    reply.ok = not (reply.error or reply.cancelled)
  end
  if reply.error and reply.error.kind ~= "http" and ending.status > 0 then
    -- Cut after redacting, and short of where the wire's own cut may have halved a key.
    reply.error.tail = secrets.redact(ending:body()):sub(-TAIL_BYTES)
  end
  reply.ttft = out.first_s and out.first_s - ending.sent_s
  reply.e2el = out.last_s and out.last_s - ending.sent_s
  if self.wants_headers then reply.headers = headers.parse(ending:head()) end
  return reply
end

---@param reply benchlua.Reply
function Exchange:run_check(reply)
  local ran, passed, why = xpcall(self.check --[[@as function]], errors.explain, reply, self.request)
  if ran and passed then return end
  why = not ran and "`check` raised: " .. tostring(passed) or why or "`check` did not return true"
  reply.ok, reply.error = false, { kind = "check", message = replies.server_words(tostring(why)) }
end

---@param ending Ending
---@return table record of a request of which nothing is known but that it ended
function Exchange:new_record(ending)
  -- stylua: ignore
  return {
    index = self.index,
    phase = self.phase,
    session = self.index,
    turn = self.turn,
    pacing = self.pacing,
    tags = self.tags,
    ok = false,
    cancelled = false,
    due_s = to_micros(self.due_s or ending.ready_s),
    end_s = to_micros(ending.end_s),
    -- Named so that the table is born with room for them: adding a field later costs far more.
    status = nil, error = nil, sent_s = nil, lag_ms = nil, ttft_ms = nil, ttfa_ms = nil, e2el_ms = nil,
    itl_ms = nil, stamp_error_ms = nil, input_tokens = nil, output_tokens = nil, cached_tokens = nil,
    reasoning_tokens = nil, asked_input_tokens = nil, asked_output_tokens = nil, token_source = nil,
    finish_reason = nil, forced_length = nil,
  }
end

---@param record table
---@param reply benchlua.Reply
---@param ending Ending
function Exchange:add_times(record, reply, ending)
  local out = self.out --[[@as Out]]
  record.sent_s, record.lag_ms = to_micros(ending.sent_s), to_ms(math.max(ending.lag_s, 0))
  if ending.connected then record.connect_ms = to_ms(ending.connect_s) end
  record.ttft_ms, record.e2el_ms = reply.ttft and to_ms(reply.ttft), reply.e2el and to_ms(reply.e2el)
  record.ttfa_ms = out.first_answer_s and to_ms(out.first_answer_s - ending.sent_s)
  record.itl_ms, record.stamp_error_ms = out.itl_ms, to_ms(self.error_s + ending.send_error_s)
  if self.harmed > 0 then record.harmed_frames = self.harmed end
  if self.first_harmed or ending.send_error_s > HARM_S then record.first_harmed = true end
  if ending.resends > 0 then record.resends = ending.resends end
  if ending.http_version > 1 then record.http_version = ending.http_version end
end

---@param ending Ending
---@return table record
---@return benchlua.Reply reply
function Exchange:measure(ending)
  local record, reply, request = self:new_record(ending), self:conclude(ending), self.request
  if ending.sent then self:add_times(record, reply, ending) end
  record.asked_input_tokens = reply.input_tokens and request.input_tokens
  if reply.ok then
    record.token_source = tokens.complete(reply, self.out.frames, request, self.target)
    if self.check then self:run_check(reply) end
  end
  local reason = reply.finish_reason
  record.finish_reason = reason and (USUAL_REASONS[reason] and reason or tags.clean(reason))
  record.ok, record.cancelled, record.status, record.error =
    reply.ok, reply.cancelled, reply.status, reply.error
  record.input_tokens, record.output_tokens = reply.input_tokens, reply.output_tokens
  record.cached_tokens, record.reasoning_tokens = reply.cached_tokens, reply.reasoning_tokens
  if (reply.cached_tokens or 0) > 0 then
    record.shared_tokens = (request.shared_tokens or 0) + (self.target.overhead_tokens or 0)
  end
  record.asked_output_tokens = self.target.backend.generates and tokens.asked_of(request, self.target) or nil
  record.forced_length = request.ignore_eos and true or nil
  return record, reply
end

---A request that never left is `unsent` if its time had come, and otherwise never was.
---@param ending Ending
---@return table? record
---@return benchlua.Reply? reply
function Exchange:give_up(ending)
  local stop, overflow = self.desk.stop, ending.outcome == "overflow"
  local overdue = self.pacing == "schedule" and stop and self.due_s <= stop.at_s
  if not (overflow or overdue) then return nil end
  local record = self:new_record(ending)
  record.unsent = true
  if not overflow then return record end
  local reply = self:conclude(ending)
  reply.error = { kind = "client", message = "not sent: too many requests were in flight" }
  return record, reply
end

---@param ending Ending
function Exchange:on_end(ending)
  local desk, unsent = self.desk, ending.outcome == "dropped" or ending.outcome == "overflow"
  local record, reply = (unsent and self.give_up or self.measure)(self, ending)
  if record then desk.record(record, self) end
  if record and reply and desk.on_reply then desk.on_reply(record, reply, self.request) end
  if reply and self.trace then self.trace:done(reply, ending.sent_s) end
  self.owner:on_exchange(self, reply, ending.end_s)
end

local M = { to_micros = to_micros, to_ms = to_ms }

---@param fields table those of an Exchange
---@return Exchange
function M.new(fields)
  return setmetatable(fields, Exchange)
end

return M
