-- The `out` that a backend's decode writes to. These methods run for every token: they allocate
-- nothing but room in their lists, and use nothing that the JIT cannot compile.
local audio = require("benchlua.reply.audio")
local endings = require("benchlua.reply.endings")
local error_text = require("benchlua.reply.error_text")
local new_table = require("table.new")
local playback = require("benchlua.reply.playback")
local tables = require("benchlua.util.tables")
local usage = require("benchlua.reply.usage")

---@class ToolCallPart
---@field index? any fragments with the same index belong to one call; without one, a name starts a call
---@field id? string
---@field name? string
---@field arguments? string a piece of the JSON text
---@field signature? string something that the server wants back with the call in the next turn
---@field extra? table more such fields, by their names in the call

---@class Problem
---@field kind string
---@field code? string the cause within its kind
---@field message string
---@field tail? string the last bytes of a broken stream

---One sequence of a reply. That of the first choice also holds what belongs to the whole reply.
---@class Out: bl.Out, Usage
---@field backend Backend
---@field framing string
---@field asked Asked
---@field state table the backend's own, for this reply alone
---@field event_name? string the SSE event type of the frame being decoded
---@field carried integer what that frame held: NOTHING, BLANK, REASONING or ANSWER, of which the highest stands
---@field first_s? number when the first content came; nil for a body
---@field first_answer_s? number the same for content that is not reasoning
---@field answer_frame? integer which frame that was
---@field finish_s? number when the finish came
---@field last_s? number
---@field frames integer frames with content
---@field itl_ms number[]
---@field blanks integer blank frames since the last content
---@field leading_blanks integer those before the first content
---@field inner_blanks integer those between frames with content
---@field blanks_before_answer? integer how many of those came before the answer
---@field blank_s? number[] when the latest came
---@field listed_tokens? integer tokens that the frames listed one by one
---@field running? RunningCount
---@field text_parts string[] one for each frame with text
---@field text_count integer of those
---@field text_lead integer how many frames so far had content but no text
---@field text_leads? table<integer, integer> the same at each part where it changed
---@field thinks_in_text? boolean
---@field expects_text? boolean the backend has looked for text
---@field ticked? boolean
---@field reasoning_parts? string[]
---@field calls? { id: string?, name: string?, signature: string?, extra: table?, parts: string[] }[]
---@field call_at? table<any, table>
---@field logprobs? number[]
---@field kept? table fields of the message that the server needs back
---@field reasoning_field? string the one of them that holds the reasoning
---@field others? Out[] the other choices
---@field other_at? table<any, Out>
---@field numbers_choices? boolean the backend tells choices apart
---@field result_count? integer
---@field input_parts? { uncached: integer, read: integer, written: integer }
---@field unlisted_tokens? integer what the server's total has beyond its input and output
---@field quantities? table<string, number>
---@field transcript_parts? string[]
---@field answers? WireMessage[] to send, because of the frame being decoded
---@field playback? Playback
---@field audio_stream? AudioStream
---@field audio_layout? bl.AudioLayout
---@field server_ms? { queue: number?, prefill: number?, decode: number? }
---@field model_name? string
---@field began boolean the backend has been given a frame
---@field finished boolean
---@field finish_reason? string
---@field error? Problem
local Out = { NOTHING = 0, BLANK = 1, REASONING = 2, ANSWER = 3 }
Out.__index = Out

local BLANK, REASONING, ANSWER = Out.BLANK, Out.REASONING, Out.ANSWER
local max = math.max
local ONE_CHOICE = { choices = 1 }
-- The lists start with room for so many frames, since growing them is slow.
local MAX_FIRST_FRAMES = 127

---@param piece any
---@param what string
---@return boolean
local function has_text(piece, what)
  if piece == nil or piece == "" then
    return false
  elseif type(piece) ~= "string" then
    error(("%s must be a string, not a %s"):format(what, type(piece)), 0)
  end
  return true
end

---@param backend Backend
---@param framing string? overrides the backend's
---@param asked Asked?
---@return Out
function Out.new(backend, framing, asked)
  local frames = math.min(asked and asked.tokens or 0, MAX_FIRST_FRAMES)
  -- stylua: ignore
  return setmetatable({
    backend = backend, framing = framing or backend.framing, state = {}, carried = Out.NOTHING,
    asked = asked or ONE_CHOICE,
    frames = 0, blanks = 0, leading_blanks = 0, inner_blanks = 0, itl_ms = new_table(frames, 0),
    text_parts = new_table(frames, 0), text_count = 0, text_lead = 0, began = false, finished = false,
    -- Named so that the table is born with room for them.
    first_s = nil, first_answer_s = nil, answer_frame = nil, last_s = nil, finish_s = nil,
    input_tokens = nil, output_tokens = nil, cached_tokens = nil, reasoning_tokens = nil,
    finish_reason = nil, event_name = nil, model_name = nil, expects_text = nil, unlisted_tokens = nil, blank_s = nil,
  }, Out)
end

---Where to write the choice with this index. The first is the reply's text and pace.
---@param index integer? from 0
---@return Out
function Out:choice(index)
  -- Some gateways number the parts of a lone choice.
  if self.asked.choices == 1 then return self end
  self.numbers_choices = true
  if index == 0 or index == nil then return self end
  if not self.others then
    self.others, self.other_at = {}, {}
  end
  local other = self.other_at[index]
  if not other then
    other = Out.new(self.backend, self.framing)
    self.others[#self.others + 1], self.other_at[index] = other, other
  end
  return other
end

---Adds a piece of the answer.
---@param piece string?
function Out:text(piece)
  self.expects_text = true
  if not has_text(piece, "the text") then return end
  local parts, count = self.text_parts, self.text_count
  local lead = self.frames - count
  if lead < self.text_lead then
    parts[count] = parts[count] .. piece -- this frame has had text already
  else
    if lead > self.text_lead then
      self.text_leads = self.text_leads or {}
      self.text_leads[count + 1], self.text_lead = lead, lead
    end
    parts[count + 1], self.text_count = piece, count + 1
  end
  self.carried = ANSWER
end

---Adds a piece of the model's reasoning.
---@param piece string?
---@param field string? in which the server wants it back, should the reply call a tool
function Out:reasoning(piece, field)
  if has_text(piece, "the reasoning") then
    local parts = self.reasoning_parts or {}
    parts[#parts + 1] = piece
    self.reasoning_parts, self.reasoning_field = parts, field
    self.carried = max(self.carried, REASONING)
  end
end

---Adds the words of a spoken answer to the reply's text. They are not timed: the sound is.
---@param piece string?
function Out:transcript(piece)
  if not has_text(piece, "the transcript") then return end
  self.transcript_parts = self.transcript_parts or {}
  table.insert(self.transcript_parts, piece)
end

---Sends a message on the reply's WebSocket. Its `at` counts from when the frame being decoded came.
---@param message bl.Message
function Out:send(message)
  if self.backend.transport ~= "websocket" then error('out:send needs transport = "websocket"', 0) end
  self.answers = self.answers or {}
  table.insert(self.answers, require("benchlua.reply.messages").check(message))
end

---Marks the frame as content although it has no text to keep: an image, or half a character.
function Out:tick()
  self.carried, self.ticked = ANSWER, true
end

---Marks a frame that, if it has no text, may yet be a token that the server does not show.
---A run of them at the end counts as content if the server's count says that they were tokens.
function Out:blank()
  self.carried = max(self.carried, BLANK)
end

---@param self Out
---@param part ToolCallPart
---@return table
local function call_of(self, part)
  if not self.calls then
    self.calls, self.call_at = {}, {}
  end
  local call
  if part.index ~= nil then
    call = self.call_at[part.index]
  elseif not has_text(part.name, "a tool's name") then
    call = self.calls[#self.calls]
  end
  -- Some servers number every call 0, and tell them apart by id.
  local renamed = call and call.id and call.name and part.name and part.id ~= "" and part.id
  if not call or (renamed and renamed ~= call.id) then
    call = { parts = {} }
    self.calls[#self.calls + 1] = call
    self.call_at[part.index or #self.calls] = call
  end
  return call
end

---Adds a tool call, or a fragment of one.
---@param part ToolCallPart
function Out:tool_call(part)
  local call = call_of(self, part)
  call.signature = part.signature or call.signature
  if part.extra then call.extra = tables.deep_copy(tables.merge(call.extra or {}, part.extra)) end
  if has_text(part.id, "a tool call's id") then call.id = call.id or part.id end
  if has_text(part.name, "a tool's name") then
    call.name = part.name
    self.carried = ANSWER
  end
  if has_text(part.arguments, "a tool call's arguments") then
    call.parts[#call.parts + 1] = part.arguments
    self.carried = ANSWER
  end
end

---Adds an item to a list in `reply.message`, should the reply call a tool: signed reasoning, say.
---@param field string
---@param item any
---@return any copy which is what was kept
function Out:keep(field, item)
  self.kept = self.kept or {}
  local list = self.kept[field] or {}
  self.kept[field], list[#list + 1] = list, tables.deep_copy(item)
  return list[#list]
end

---Says how many tokens this frame stands for, shown or not, as a list of their ids does.
---@param count integer?
function Out:tokens(count)
  if count and count > 0 then self.listed_tokens = (self.listed_tokens or 0) + count end
end

---Says how many embeddings, scores or other results the reply holds.
---@param count integer
function Out:results(count)
  self.result_count = count
end

---Adds the log-probability of one generated token.
---@param value number?
function Out:logprob(value)
  if value ~= nil then
    local list = self.logprobs or {}
    list[#list + 1] = value
    self.logprobs = list
  end
end

Out.usage, Out.timings, Out.sound, Out.audio = usage.read, usage.read_timings, playback.add, audio.add

---Says that this frame is the whole reply, from a server that was asked to stream and did not.
function Out:whole()
  self.framing = "body"
end

---Says that the reply is complete. Later frames are still decoded, since counts often follow.
---@param reason string?
function Out:finish(reason)
  self.finished = true
  -- A gateway may add a plain "stop" of its own after the filter's.
  if reason ~= nil and not endings.of_reason(self.finish_reason) then
    self.finish_reason = tostring(reason)
  end
end

---Fails the request as an error of the server. Nothing undoes it, and the first failure is kept.
---@param problem any a message, or an error object in any usual shape
function Out:fail(problem)
  local words = error_text(problem)
  self.error = self.error
    or { kind = "server", code = "error", message = words ~= "" and words or "an error without a message" }
end

return Out
