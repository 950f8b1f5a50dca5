-- Turns the stamped frames of one response into a reply, through the backend's decode.
local Out = require("benchlua.reply.out")
local decode_borrowed = require("benchlua.reply.frame_json")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local error_text = require("benchlua.reply.error_text")

local decode_json, floor = json.decode, math.floor
local NOTHING, BLANK, ANSWER = Out.NOTHING, Out.BLANK, Out.ANSWER

-- FrameKind of src/frame/framer.h.
local FRAME_STRAY, FRAME_UNFINISHED = 1, 2
local MIN_UNSHOWN_TOKENS = 3
local KEEP_ALIVE_EVENTS = { ping = true, keepalive = true, ["keep-alive"] = true, heartbeat = true }

---@class Reply: Usage
---@field ok boolean
---@field error? Problem
---@field text string
---@field reasoning string
---@field tool_calls { id: string, name: string, arguments: string }[]
---@field message table the assistant's turn, without its reasoning
---@field finish_reason? string
---@field logprobs? number[]
---@field state table

local M = {}

---@param backend Backend
---@param framing string? overrides the backend's
---@return Out
function M.new(backend, framing)
  return setmetatable({
    backend = backend,
    framing = framing or backend.framing,
    state = {},
    carried = NOTHING,
    frames = 0,
    blanks = 0,
    leading_blanks = 0,
    itl_ms = {},
    text_parts = {},
    began = false,
    finished = false,
    -- Named so that the table is born with room for them.
    first_s = nil,
    first_answer_s = nil,
    last_s = nil,
    input_tokens = nil,
    output_tokens = nil,
    cached_tokens = nil,
    reasoning_tokens = nil,
    finish_reason = nil,
    event_name = nil,
  }, Out)
end

---@param out Out
---@param kind string
---@param message string
local function fail(out, kind, message)
  out.error = out.error or { kind = kind, message = message }
end

---Gives an error the backend's file and line, also when it was raised in a method of `out`.
---@param problem any
---@return string
local function locate(problem)
  local message = type(problem) == "table" and error_text(problem) or tostring(problem)
  return errors.user_place() and errors.explain(message).message or message
end

---@param out Out
---@param hook fun(event: any, out: Out)
---@param event any
local function call(out, hook, event)
  local ok, problem = xpcall(hook, locate, event, out)
  out.began = true
  if not ok then fail(out, "malformed", "decode failed: " .. error_text(problem)) end
end

---@param lines string
---@return boolean
local function only_unknown_fields(lines)
  for line in lines:gmatch("[^\n]+") do
    if not (line:find("^[%w_-]+:") or line:find("^[%w_-]+$")) then return false end
  end
  return true
end

---Lines outside any `data` field. SSE says to ignore them, but errors and whole pages come this way.
---@param out Out
---@param lines string
local function take_stray(out, lines)
  local value = decode_json(lines)
  value = type(value) == "table" and (value[1] or value) or nil
  local error_line = ("\n" .. lines):match("\n[Ee]rror:([^\n]*)")
  if error_line then
    out:fail(error_line)
  elseif type(value) == "table" and (value.error or value.detail or value.object == "error") then
    out:fail(value)
  elseif out.backend.other then
    call(out, out.backend.other, lines)
  elseif value then
    -- Decoding it would pass the whole reply's time off as the first token's.
    fail(
      out,
      "malformed",
      "the server sent plain JSON, not an event stream: check the backend," .. " or set target.stream = false"
    )
  elseif not only_unknown_fields(lines) then
    fail(out, "malformed", "the reply is not an event stream: " .. error_text(lines))
  end
end

---A frame that is not a JSON object or array.
---@param out Out
---@param text string
---@param value any the JSON scalar that it holds, if any
---@param kind integer?
local function take_other(out, text, value, kind)
  local streamed = out.framing ~= "body"
  if streamed and text:find("^%s*%[DONE%]%s*$") then
    out.finished = true
  elseif out.event_name == "error" then
    out:fail(text)
  elseif KEEP_ALIVE_EVENTS[out.event_name] then
    return
  elseif out.backend.other then
    call(out, out.backend.other, text)
  elseif value ~= nil then
    call(out, out.backend.decode, value)
  elseif not text:find("%S") then
    if not streamed then fail(out, "malformed", "the reply is empty") end
  elseif kind == FRAME_UNFINISHED and text:find("^%s*[{[]") then
    fail(out, "truncated", "the stream ended in the middle of a frame")
  else
    local too_deep = tostring(select(2, decode_json(text))):find("nested")
    local fault = too_deep and " is nested more than 1,000 deep: " or " is not JSON: "
    fail(out, "malformed", (streamed and "a frame" or "the reply") .. fault .. error_text(text))
  end
end

---@param out Out
---@param time_s number
local function stamp(out, time_s)
  local frames = out.frames
  if frames == 0 then
    out.first_s, out.leading_blanks = time_s, out.blanks
  else
    out.itl_ms[frames] = floor((time_s - out.last_s) * 1e6 + 0.5) / 1e3
  end
  if out.carried == ANSWER and not out.first_answer_s then out.first_answer_s = time_s end
  out.frames, out.blanks = frames + 1, 0
  out.last_s = time_s
end

---Decodes one frame. After a failure, frames are ignored.
---@param out Out
---@param text string
---@param event_name string? the SSE event type
---@param time_s number
---@param kind integer? a FrameKind; FRAME_DATA by default
---@return boolean carried_content
function M.frame(out, text, event_name, time_s, kind)
  out.carried = NOTHING
  if out.error then return false end
  out.event_name = event_name ~= "" and event_name or nil
  if kind == FRAME_STRAY then
    take_stray(out, text)
  elseif out.framing == "raw" then
    call(out, out.backend.decode, text)
  elseif text == "[DONE]" and out.framing == "sse" then
    out.finished = true
  else
    local event = (out.backend.borrows_events and decode_borrowed or decode_json)(text)
    if type(event) == "table" then
      call(out, out.backend.decode, event)
      if event_name == "error" then out:fail(event) end
    else
      take_other(out, text, event, kind)
    end
  end
  if out.framing == "body" then
    -- A whole body says nothing about its first token.
    out.finished, out.frames, out.last_s = true, 1, time_s
    return true
  elseif out.carried == NOTHING then
    return false
  elseif out.carried == BLANK then
    out.blank_s, out.blanks = out.blank_s or {}, out.blanks + 1
    out.blank_s[out.blanks] = time_s
    return false
  end
  stamp(out, time_s)
  return true
end

---One blank may be a finish that has its own chunk; a few prove nothing.
---@param out Out
---@param blanks integer frames
---@return boolean tokens the server's count leaves room for them
local function are_tokens(out, blanks)
  return blanks >= MIN_UNSHOWN_TOKENS and (out.output_tokens or 0) - out.frames >= blanks - 1
end

---Told to ignore the end of text, a model may repeat its end token, which vLLM and others send as
---empty chunks. Ending the reply at its last visible text would give those tokens no time at all.
---@param out Out
local function stamp_unshown_tokens(out)
  if not are_tokens(out, out.blanks) then return end
  local count, leading = math.min(out.blanks, out.output_tokens - out.frames), out.leading_blanks
  out.carried = ANSWER
  for i = 1, count do
    stamp(out, out.blank_s[i])
  end
  out.leading_blanks = leading
end

---@param out Out
---@param message table gains the calls in OpenAI's shape, which every backend takes as input
---@return table[]
local function tool_calls(out, message)
  local calls = {}
  if not out.calls then return calls end
  message.tool_calls = {}
  for i, pieces in ipairs(out.calls) do
    local id, name = pieces.id or ("call_" .. i), pieces.name or ""
    local arguments = #pieces.parts > 0 and table.concat(pieces.parts) or "{}"
    calls[i] = { id = id, name = name, arguments = arguments }
    local called = { name = name, arguments = arguments }
    message.tool_calls[i] =
      { id = id, type = "function", ["function"] = called, signature = pieces.signature }
  end
  return calls
end

---Read the times in `out` only after this.
---@param out Out
---@param clean_end boolean the HTTP response ended as it should
---@return Reply reply with the counts that the server gave, and no others
function M.close(out, clean_end)
  if not (out.finished or (clean_end and out.began and out.backend.end_marker == false)) then
    local how = clean_end and "the stream ended" or "the connection closed"
    fail(out, "truncated", how .. " before the reply was complete")
  end
  stamp_unshown_tokens(out)
  local hid_reasoning = (out.reasoning_tokens or 0) > 0 and not out.reasoning_parts
  if out.first_s and (hid_reasoning or are_tokens(out, out.leading_blanks)) then
    log.warn_once(
      "hidden tokens",
      "the server counts tokens, such as reasoning, that it does not show before its first text:"
        .. " ttft includes their time, and tpot reads too low"
    )
  end
  local text = table.concat(out.text_parts)
  local message = { role = "assistant", content = text }
  -- Gateways that do not count fill in zeros. Beside a prompt or content, a zero means "unknown".
  local said_something = text ~= "" or out.reasoning_parts or out.calls
  local uncounted = out.output_tokens == 0 and said_something
  return {
    ok = not out.error,
    error = out.error,
    text = text,
    reasoning = out.reasoning_parts and table.concat(out.reasoning_parts) or "",
    tool_calls = tool_calls(out, message),
    message = message,
    finish_reason = out.finish_reason,
    input_tokens = out.input_tokens ~= 0 and out.input_tokens or nil,
    output_tokens = not uncounted and out.output_tokens or nil,
    cached_tokens = out.cached_tokens,
    reasoning_tokens = out.reasoning_tokens,
    logprobs = out.logprobs,
    state = out.state,
    -- The runner's, named for room.
    status = nil,
    cancelled = nil,
    ttft = nil,
    e2el = nil,
  }
end

return M
