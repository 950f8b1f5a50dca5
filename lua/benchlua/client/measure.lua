-- Measures one request: its frames and its ending become a reply and a record.
local assemble = require("benchlua.reply.assemble")
local audio = require("benchlua.reply.audio")
local counts = require("benchlua.reply.counts")
local decode = require("benchlua.reply.decode")
local end_trace = require("benchlua.util.end_trace")
local error_text = require("benchlua.reply.error_text")
local errors = require("benchlua.util.errors")
local headers = require("benchlua.util.headers")
local round = require("benchlua.record.round")
local secrets = require("benchlua.util.secrets")
local sharing = require("benchlua.record.sharing")
local tags = require("benchlua.client.tags")
local timing = require("benchlua.reply.timing")

local decode_frame, to_ms = decode.frame, round.to_ms

-- A frame whose time may be wrong by more than this counts against the verdict.
local HARM_S = 0.01
local TAIL_BYTES = 256
local UNTIDY_CLOSES = { truncated = true, cancelled = true }
local USUAL_REASONS = { stop = true, length = true }

---@class benchlua.Reply: Reply
---@field status? integer
---@field cancelled boolean
---@field ttft? number seconds
---@field e2el? number seconds
---@field headers table<string, string> by lower-case name

local M = {}

---@param exchange Exchange
---@return Out
local function open(exchange)
  local target = exchange.target
  exchange.out = decode.new(target.backend, exchange.framing, counts.asked(exchange.request, target))
  if exchange.state then exchange.out.state = exchange.state end
  return exchange.out
end

---@param exchange Exchange
---@param text any the frame, as `decode.frame` takes it
---@param name string?
---@param time_s number
---@param kind integer
---@param error_s number
function M.frame(exchange, text, name, time_s, kind, error_s)
  local out = exchange.out or open(exchange)
  if decode_frame(out, text, name, time_s, kind) then
    exchange.client.frames = exchange.client.frames + 1
    exchange.error_s = math.max(exchange.error_s, error_s)
    if error_s > HARM_S then
      exchange.harmed, exchange.first_harmed = exchange.harmed + 1, exchange.first_harmed or out.frames == 1
    end
  end
  if exchange.trace then exchange.trace:frame(text, name, time_s, out, kind) end
end

---@param ending Ending
---@return string
local function refusal_words(ending)
  local words, place = error_text(ending:body()), headers.parse(ending:head()).location
  if ending.status < 400 and place then
    return error_text(("a redirect to %s, which is not followed"):format(place))
  end
  return words ~= "" and words or "no message"
end

---@param ending Ending
---@param owner ExchangeOwner
---@return Problem? problem of the transfer itself
local function transfer_problem(ending, owner)
  local outcome = ending.outcome
  if outcome == "aborted" then
    return owner.stop.timed_out
        and { kind = "timeout", code = "drain", message = "still open when `drain` ran out" }
      or nil
  elseif ending.status >= 300 and outcome ~= "client" then
    return { kind = "http", message = refusal_words(ending) }
  elseif outcome ~= "done" and outcome ~= "cancelled" then
    return { kind = outcome, code = ending.code, message = error_text(ending:message()) }
  end
end

---@param exchange Exchange
---@param ending Ending
---@return boolean
local function timed_out(exchange, ending)
  return ending.outcome == "timeout" or ending.outcome == "aborted" and exchange.owner.stop.timed_out
end

---Only the newest short-lived secrets are remembered, and this request's may be older by now.
---@param exchange Exchange
local function recall_secrets(exchange)
  secrets.add_headers(exchange.own_headers, true)
  local problem = exchange.out and exchange.out.error
  if problem then problem.message = secrets.redact(problem.message) end
end

---@param exchange Exchange
---@param ending Ending
---@return benchlua.Reply
function M.conclude(exchange, ending)
  if exchange.own_headers then recall_secrets(exchange) end
  local out, outcome = exchange.out or open(exchange), ending.outcome
  if out.audio_stream then audio.close(out, ending:head(), outcome == "done") end
  local reply = assemble(out, outcome == "done") --[[@as benchlua.Reply]]
  reply.cancelled, reply.status = false, ending.status > 0 and ending.status or nil
  -- The server's own words say more than how the connection then ended; and a reply that was
  -- complete is not undone by an untidy close.
  local complete = out.finished and not (reply.error and reply.error.kind == "truncated")
  local untidy = UNTIDY_CLOSES[outcome] or timed_out(exchange, ending)
  if ending.status >= 300 or outcome ~= "done" and not (complete and untidy) then
    reply.error = out.error or transfer_problem(ending, exchange.owner)
    reply.ok, reply.cancelled = false, not reply.error
  end
  if reply.error and reply.error.kind ~= "http" and ending.status > 0 then
    -- Cut after redacting, and short of where the wire's own cut may have halved a key.
    reply.error.tail = secrets.redact(ending:body()):sub(-TAIL_BYTES)
  end
  if exchange.wants_headers then reply.headers = headers.parse(ending:head()) end
  return reply
end

---@param exchange Exchange
---@param reply benchlua.Reply
local function run_check(exchange, reply)
  local ran, passed, why, code =
    xpcall(exchange.check --[[@as function]], errors.explain, reply, exchange.request, exchange.row)
  if ran and passed then return end
  why = not ran and "`check` raised: " .. tostring(passed) or why or "`check` did not return true"
  reply.ok, reply.error = false, { kind = "check", message = error_text(tostring(why)) }
  reply.error.code = type(code) == "string" and tags.clean(code) or nil
end

---@param exchange Exchange
---@param ending Ending
---@return table record of a request of which nothing is known but that it ended
function M.new_record(exchange, ending)
  -- stylua: ignore
  return {
    index = exchange.index,
    phase = exchange.phase,
    session = exchange.index,
    turn = exchange.turn,
    pacing = exchange.pacing,
    tags = exchange.tags,
    ok = false,
    cancelled = false,
    due_s = round.seconds(exchange.due_s or ending.ready_s),
    end_s = round.seconds(ending.end_s),
    -- Named so that the table is born with room for them: adding a field later, even a nil, costs far more.
    status = nil, error = nil, sent_s = nil, lag_ms = nil, ttft_ms = nil, ttfa_ms = nil, e2el_ms = nil,
    itl_ms = nil, stamp_error_ms = nil, input_tokens = nil, output_tokens = nil, cached_tokens = nil,
    reasoning_tokens = nil, asked_input_tokens = nil, asked_output_tokens = nil, token_source = nil,
    finish_reason = nil, forced_length = nil, paced_tokens = nil, model = nil, upload_ms = nil,
  }
end

---@param exchange Exchange
---@param record table
---@param ending Ending
local function add_transfer(exchange, record, ending)
  record.sent_s, record.lag_ms = round.seconds(ending.sent_s), to_ms(math.max(ending.lag_s, 0))
  if ending.connected then record.connect_ms = to_ms(ending.connect_s) end
  record.upload_ms = ending.upload_s and to_ms(ending.upload_s)
  record.stamp_error_ms = to_ms(exchange.error_s + ending.send_error_s)
  if exchange.harmed > 0 then record.harmed_frames = exchange.harmed end
  if exchange.first_harmed or ending.send_error_s > HARM_S then record.first_harmed = true end
  if ending.resends > 0 then record.resends = ending.resends end
  if ending.http_version > 1 then record.http_version = ending.http_version end
end

local last_model, last_clean_model

---Nearly every reply names the same model, and cleaning a name is slow.
---@param reply Reply
---@return string?
local function model_of(reply)
  if reply.model and reply.model ~= last_model then
    last_model, last_clean_model = reply.model, tags.clean(reply.model)
  end
  return reply.model and last_clean_model
end

---@param exchange Exchange
---@param ending Ending
---@return table record
---@return benchlua.Reply reply
function M.record(exchange, ending)
  local record, reply, request =
    M.new_record(exchange, ending), M.conclude(exchange, ending), exchange.request
  local out = exchange.out --[[@as Out]]
  local target = exchange.target
  end_trace()
  record.asked_input_tokens = reply.input_tokens and request.input_tokens
  if out.others then record.choices = 1 + #out.others end
  if request.model ~= target.model then record.asked_model = request.model and tags.clean(request.model) end
  if reply.ok then
    if reply.input_tokens and not request.input_tokens then
      record.least_input_tokens = counts.least_of_cut(request, reply.input_tokens)
    end
    record.token_source = counts.complete(reply, out, request, target)
    if timed_out(exchange, ending) then record.hung = true end
  end
  if ending.sent then
    add_transfer(exchange, record, ending)
    timing.add(record, out, reply, ending.sent_s, target)
    if exchange.add_figures then exchange:add_figures(record) end
    reply.ttft, reply.e2el = record.ttft_ms and record.ttft_ms / 1e3, record.e2el_ms and record.e2el_ms / 1e3
  end
  if reply.ok and exchange.check then run_check(exchange, reply) end
  record.model = model_of(reply)
  if reply.quantities then record.quantities = reply.quantities end
  if out.server_ms then record.server_ms = out.server_ms end
  local reason = reply.finish_reason
  record.finish_reason = reason and (USUAL_REASONS[reason] and reason or tags.clean(reason))
  record.ok, record.cancelled, record.status, record.error =
    reply.ok, reply.cancelled, reply.status, reply.error
  record.input_tokens, record.output_tokens = reply.input_tokens, reply.output_tokens
  record.cached_tokens, record.reasoning_tokens = reply.cached_tokens, reply.reasoning_tokens
  sharing.add(record, request, exchange, target.overhead_tokens or 0)
  record.asked_output_tokens = target.backend.generates and out.asked.tokens or nil
  record.forced_length = request.ignore_eos and not target.backend.unsupported.ignore_eos or nil
  return record, reply
end

return M
