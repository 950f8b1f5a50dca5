-- Passes the stamped frames of one response through the backend's decode.
local FRAME = require("benchlua.native.wire").FRAME
local Out = require("benchlua.reply.out")
local decode_borrowed = require("benchlua.reply.frame_json")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local timeline = require("benchlua.reply.timeline")
local error_text = require("benchlua.reply.error_text")

local decode_json, note, NOTHING = json.decode, timeline.note, Out.NOTHING

local FRAME_STRAY, FRAME_UNFINISHED, FRAME_BINARY = FRAME.stray, FRAME.unfinished, FRAME.binary
local KEEP_ALIVE_EVENTS = { ping = true, keepalive = true, ["keep-alive"] = true, heartbeat = true }

local M = { new = Out.new }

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

---What a binary event stream has beside events.
---@param out Out
---@param text string
---@param kind integer
local function take_fault(out, text, kind)
  if kind == FRAME.error then
    out:fail(("%s: %s"):format(out.event_name or "error", error_text(text)))
  elseif kind == FRAME.damaged then
    fail(out, "malformed", text)
  else
    fail(out, "truncated", "the stream ended in the middle of a frame")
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

---@param event table
---@return string?
local function model_in(event)
  local holder = event.response or event.message
  local name = event.model
    or event.modelVersion
    or event.model_name
    or type(holder) == "table" and holder.model
  return type(name) == "string" and name ~= "" and name or nil
end

---@param others Out[]
---@param time_s number
---@return boolean carried_content
local function note_others(others, time_s)
  local carried = false
  for i = 1, #others do
    carried = note(others[i], time_s) or carried
    others[i].carried = NOTHING
  end
  return carried
end

---Parses a frame without making garbage, where the backend allows that and the frame is a usual one.
---@param backend Backend
---@param framing string
---@param bytes string|ffi.cdata* followed by a NUL
---@param size integer
---@return table? event for `frame`, valid until the next call
function M.borrow(backend, framing, bytes, size)
  return backend.borrows_events and framing ~= "raw" and decode_borrowed(bytes, size) or nil
end

---Decodes one frame. After a failure, frames are ignored.
---@param out Out
---@param text any the frame's text, or what `borrow` made of it
---@param event_name string? the SSE event type
---@param time_s number
---@param kind integer? one of wire.FRAME; data by default
---@return boolean carried_content
function M.frame(out, text, event_name, time_s, kind)
  out.carried = NOTHING
  if out.error then return false end
  out.event_name = event_name ~= "" and event_name or nil
  if kind == FRAME_STRAY then
    take_stray(out, text)
  elseif kind == FRAME_BINARY and out.backend.binary then
    call(out, out.backend.binary, text)
  elseif kind == FRAME_BINARY and out.framing ~= "raw" then
    fail(out, "malformed", "the server sent a binary message, and the backend has no `binary` to take it")
  elseif out.framing == "eventstream" and kind and kind ~= FRAME.data then
    take_fault(out, text, kind)
  elseif out.framing == "raw" then
    call(out, out.backend.decode, text)
  elseif text == "[DONE]" and out.framing == "sse" then
    out.finished = true
  else
    local event = type(text) == "table" and text
      or M.borrow(out.backend, out.framing, text, #text)
      or decode_json(text)
    if type(event) == "table" then
      if out.frames == 0 then out.model_name = model_in(event) or out.model_name end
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
  end
  local carried = note(out, time_s)
  return out.others and note_others(out.others, time_s) or carried
end

return M
