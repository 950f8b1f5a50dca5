-- --trace-http: one exchange on standard error, with what the backend's decode made of each frame.
local BINARY = require("benchlua.native.wire").FRAME.binary
local json = require("benchlua.util.json")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local MAX_SHOWN_BYTES = 2000
local MAX_SHOWN_STRING_BYTES = 200
local SHOWN_MESSAGES = 5
local COUNTS = { "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens" }

---@class Trace
---@field frames { text: string, time_s: number, effects: string }[] shown once the time of sending is known
---@field seen table<string, any> what `out` held after the last frame
local Trace = {}
Trace.__index = Trace

---Redacts first: a key that was cut in two would no longer be recognised.
---@param value string
---@param limit integer
---@return string
local function shortened(value, limit)
  return text.clip(secrets.redact(value), limit)
end

---@param prefix string
---@param line string
local function show(prefix, line)
  io.stderr:write(prefix, text.printable(shortened(line, MAX_SHOWN_BYTES)), "\n")
end

---@param prefix string
---@param headers table<string, any>?
local function show_headers(prefix, headers)
  headers = headers or {}
  for _, name in ipairs(text.sorted_keys(headers)) do
    -- Rate limits are counted in tokens, but a number is no secret.
    local value = tostring(headers[name])
    local secret = secrets.is_secret_name(name) and not (prefix == "< " and tonumber(value))
    show(prefix, name .. ": " .. (secret and secrets.MASK or value))
  end
end

---@param bytes string
---@return string
local function binary_words(bytes)
  return ("(%d binary bytes)"):format(#bytes)
end

---A long prompt would push the fields after it out of sight.
---@param value any
---@return any
local function abridged(value)
  if type(value) == "string" then
    return shortened(value, MAX_SHOWN_STRING_BYTES)
  elseif type(value) == "table" then
    for key, member in pairs(value) do
      value[key] = abridged(member)
    end
  end
  return value
end

---@param message { bytes: string, binary: boolean }
---@return string
local function words_for(message)
  local value = not message.binary and json.decode(message.bytes)
  return value and json.encode(abridged(value))
    or message.binary and binary_words(message.bytes)
    or message.bytes
end

---Seconds of speech are hundreds of messages, so the middle of a long list is left out.
---@param messages WireMessage[]
local function show_messages(messages)
  for i, message in ipairs(messages) do
    if i <= SHOWN_MESSAGES or i > #messages - SHOWN_MESSAGES then
      show(("> %9.1f ms  "):format(message.at_s * 1e3), words_for(message))
    elseif i == SHOWN_MESSAGES + 1 then
      show("> ", ("(%d more messages)"):format(#messages - 2 * SHOWN_MESSAGES))
    end
  end
end

---@param http { method: string?, url: string, headers: table?, body: string?, messages: WireMessage[]? }
function Trace:request(http) -- luacheck: no self
  show("> ", (http.method or "POST") .. " " .. http.url)
  show_headers("> ", http.headers)
  if http.messages then return show_messages(http.messages) end
  local body = http.body or ""
  local value = #body > MAX_SHOWN_BYTES and json.decode(body)
  if body ~= "" then show("> ", value and json.encode(abridged(value)) or body) end
end

---The pieces added to a list since the last frame.
---@param key any
---@param parts string[]?
---@return string?
function Trace:added(key, parts)
  local before, now = self.seen[key] or 0, parts and #parts or 0
  self.seen[key] = now
  return parts and now > before and json.encode(table.concat(parts, "", before + 1)) or nil
end

---@param key any
---@param value any
---@return boolean
function Trace:changed(key, value)
  local before = self.seen[key]
  self.seen[key] = value
  return value ~= before and value ~= false
end

---@param out Out
---@return string[]
function Trace:effects(out)
  local effects = {}
  local function note(label, value)
    effects[#effects + 1] = value and label .. " " .. value or nil
  end
  note("reasoning", self:added("reasoning", out.reasoning_parts))
  note("text", self:added("text", out.text_parts))
  note("transcript", self:added("transcript", out.transcript_parts))
  for _, message in ipairs(out.answers or {}) do
    note(("send after %g ms"):format(message.at_s * 1e3), words_for(message))
  end
  for _, call in ipairs(out.calls or {}) do
    note("tool call", self:changed(call, call.name) and call.name)
    note("arguments", self:added(call.parts, call.parts))
  end
  local sound_s = out.playback and out.playback.length_s
  note("sound up to", self:changed("sound", sound_s) and ("%.3f s"):format(sound_s))
  note("content", out.carried > out.BLANK and not effects[1] and "without text")
  for _, count in ipairs(COUNTS) do
    note(count, self:changed(count, out[count]) and tostring(out[count]))
  end
  local finish = out.finished and (out.finish_reason or "(no reason given)")
  note("finish", self:changed("finish", finish) and finish)
  note("FAILED as", self:changed("error", out.error) and out.error.kind .. ": " .. out.error.message)
  return effects
end

---Call it after the frame was decoded.
---@param frame string
---@param event_name string?
---@param time_s number
---@param out Out
---@param kind? integer one of wire.FRAME
function Trace:frame(frame, event_name, time_s, out, kind)
  if out.backend.transport == "websocket" then
    frame = (kind == BINARY or #frame > MAX_SHOWN_STRING_BYTES)
        and words_for({ bytes = frame, binary = kind == BINARY })
      or frame
  end
  local label = event_name and event_name ~= "" and ("[%s] "):format(event_name) or ""
  local effects = self:effects(out)
  local nothing = frame == "[DONE]" and "the end" or "nothing"
  local said = effects[1] and table.concat(effects, ", ") or nothing
  table.insert(self.frames, { text = label .. frame, time_s = time_s, effects = said })
end

---@param reply table
---@param sent_s number
function Trace:done(reply, sent_s)
  if reply.status then show("< ", "HTTP " .. reply.status) end
  show_headers("< ", reply.headers)
  for _, frame in ipairs(self.frames) do
    show(("< %9.1f ms  "):format((frame.time_s - sent_s) * 1e3), frame.text)
    show("             => ", frame.effects)
  end
  if not reply.ok then
    local problem = reply.error or { kind = "cancelled", message = "the client hung up" }
    return show("= ", ("failed as %s: %s"):format(problem.kind, problem.message))
  end
  local facts = { "ok" }
  for _, name in ipairs({ "ttft", "e2el" }) do
    facts[#facts + 1] = reply[name] and ("%s %.1f ms"):format(name, reply[name] * 1e3) or "no " .. name
  end
  for _, count in ipairs(COUNTS) do
    facts[#facts + 1] = reply[count] and count .. " " .. reply[count]
  end
  show("= ", table.concat(facts, ", "))
end

return {
  ---@return Trace
  new = function()
    return setmetatable({ seen = {}, frames = {} }, Trace)
  end,
}
