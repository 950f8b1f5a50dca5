-- The `out` that a backend's decode writes to. These methods run for every token: they allocate
-- nothing but room in their lists, and use nothing that the JIT cannot compile.
local error_text = require("benchlua.reply.error_text")

---@class ToolCallPart
---@field index? any fragments with the same index belong to one call; without one, a name starts a call
---@field id? string
---@field name? string
---@field arguments? string a piece of the JSON text
---@field signature? string something that the server wants back with the call in the next turn

---@class Problem
---@field kind string
---@field message string
---@field tail? string the last bytes of a broken stream

---@class Usage
---@field input_tokens? integer the whole prompt, cached tokens included
---@field output_tokens? integer reasoning included
---@field cached_tokens? integer
---@field reasoning_tokens? integer

---@class Out: bl.Out, Usage
---@field backend Backend
---@field framing string
---@field state table the backend's own, for this reply alone
---@field event_name? string the SSE event type of the frame being decoded
---@field carried integer what that frame held: NOTHING, BLANK, REASONING or ANSWER, of which the highest stands
---@field first_s? number when the first content came; nil for a body
---@field first_answer_s? number the same for content that is not reasoning
---@field last_s? number
---@field frames integer frames with content
---@field itl_ms number[]
---@field blanks integer blank frames since the last content
---@field leading_blanks integer those before the first content
---@field blank_s? number[] when they came
---@field text_parts string[]
---@field reasoning_parts? string[]
---@field calls? { id: string?, name: string?, signature: string?, parts: string[] }[]
---@field call_at? table<any, table>
---@field logprobs? number[]
---@field began boolean the backend has been given a frame
---@field finished boolean
---@field finish_reason? string
---@field error? Problem
local Out = { NOTHING = 0, BLANK = 1, REASONING = 2, ANSWER = 3 }
Out.__index = Out

local BLANK, REASONING, ANSWER = Out.BLANK, Out.REASONING, Out.ANSWER
local max = math.max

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

---@param count any
---@param known integer?
---@param name string
---@return integer?
local function newest_count(count, known, name)
  if count == nil then
    return known
  elseif type(count) ~= "number" or count % 1 ~= 0 then
    error(("%s must be a whole number, not the %s %s"):format(name, type(count), tostring(count)), 0)
  end
  return count >= 0 and count or known -- some servers write -1 for "unknown"
end

---Adds a piece of the answer.
---@param piece string?
function Out:text(piece)
  if has_text(piece, "the text") then
    local parts = self.text_parts
    parts[#parts + 1] = piece
    self.carried = ANSWER
  end
end

---Adds a piece of the model's reasoning.
---@param piece string?
function Out:reasoning(piece)
  if has_text(piece, "the reasoning") then
    local parts = self.reasoning_parts or {}
    parts[#parts + 1] = piece
    self.reasoning_parts = parts
    self.carried = max(self.carried, REASONING)
  end
end

---Marks the frame as content although it has no text to keep: audio, or half a character.
function Out:tick()
  self.carried = ANSWER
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

---Adds the log-probability of one generated token.
---@param value number?
function Out:logprob(value)
  if value ~= nil then
    local list = self.logprobs or {}
    list[#list + 1] = value
    self.logprobs = list
  end
end

---Keeps the server's counts. They are totals so far: the last of each wins.
---@param usage Usage
function Out:usage(usage)
  self.input_tokens = newest_count(usage.input_tokens, self.input_tokens, "input_tokens")
  self.output_tokens = newest_count(usage.output_tokens, self.output_tokens, "output_tokens")
  self.cached_tokens = newest_count(usage.cached_tokens, self.cached_tokens, "cached_tokens")
  self.reasoning_tokens = newest_count(usage.reasoning_tokens, self.reasoning_tokens, "reasoning_tokens")
end

---Says that the reply is complete. Later frames are still decoded, since counts often follow.
---@param reason string?
function Out:finish(reason)
  self.finished = true
  if reason ~= nil then self.finish_reason = tostring(reason) end
end

---Fails the request as an error of the server. Nothing undoes it, and the first failure is kept.
---@param problem any a message, or an error object in any usual shape
function Out:fail(problem)
  local words = error_text(problem)
  self.error = self.error
    or { kind = "server", message = words ~= "" and words or "an error without a message" }
end

return Out
