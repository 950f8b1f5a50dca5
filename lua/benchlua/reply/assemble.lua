-- Makes the reply that a scenario sees from what a backend decoded.
local endings = require("benchlua.reply.endings")
local tables = require("benchlua.util.tables")
local thinking = require("benchlua.reply.thinking")
local usage = require("benchlua.reply.usage")

---@class Reply: Usage
---@field ok boolean
---@field error? Problem
---@field text string of the first choice, like the next three
---@field reasoning string
---@field tool_calls { id: string, name: string, arguments: string }[]
---@field message table the assistant's turn, with what the server needs back
---@field finish_reason? string
---@field logprobs? number[]
---@field model? string
---@field quantities? table<string, number>
---@field state table

local NONE = {}

---@param out Out
---@param message table gains the calls in OpenAI's shape, which every backend takes as input
---@return table[]
local function tool_calls(out, message)
  local calls = {}
  if not out.calls then return calls end
  for field, value in pairs(out.kept or NONE) do
    message[field] = value
  end
  if out.reasoning_field then message[out.reasoning_field] = table.concat(out.reasoning_parts) end
  message.tool_calls = {}
  for i, pieces in ipairs(out.calls) do
    local id, name = pieces.id or ("call_" .. i), pieces.name or ""
    local arguments = #pieces.parts > 0 and table.concat(pieces.parts) or "{}"
    calls[i] = { id = id, name = name, arguments = arguments }
    local call = tables.copy(pieces.extra or NONE)
    call.id, call.type, call.signature = id, "function", pieces.signature
    call["function"] = { name = name, arguments = arguments }
    message.tool_calls[i] = call
  end
  return calls
end

---A choice's chunks may carry its own count or the total. A total is at least the frames of all choices.
---@param out Out
local function add_up_choices(out)
  local largest, sum, frames = out, out.output_tokens or 0, out.frames
  for _, other in ipairs(out.others) do
    sum, frames = sum + (other.output_tokens or 0), frames + other.frames
    if (other.output_tokens or 0) > (largest.output_tokens or 0) then largest = other end
  end
  for _, count in ipairs({ "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens" }) do
    out[count] = largest[count]
  end
  if sum > (out.output_tokens or sum) and out.output_tokens < frames then out.output_tokens = sum end
end

---@param out Out
---@param clean_end boolean
---@return Problem?
local function problem_of(out, clean_end)
  local marker = out.backend.end_marker
  if type(marker) == "string" then marker = marker == out.framing end
  if out.finished or (clean_end and out.began and marker == false) then return endings.judge(out) end
  local how = clean_end and "the stream ended" or "the connection closed"
  return { kind = "truncated", code = "cut_short", message = how .. " before the reply was complete" }
end

---@param out Out
---@param clean_end boolean the HTTP response ended as it should
---@return Reply reply with the counts that the server gave, and no others
return function(out, clean_end)
  if out.others then add_up_choices(out) end
  usage.reconcile(out, out.asked.tokens)
  local problem = out.error or problem_of(out, clean_end)
  local text = table.concat(out.text_parts)
  thinking.separate(out, text)
  for _, other in ipairs(out.others or NONE) do
    thinking.separate(other, table.concat(other.text_parts))
  end
  if out.transcript_parts then text = text .. table.concat(out.transcript_parts) end
  local message = { role = "assistant", content = text }
  -- Gateways that do not count fill in zeros. Beside a prompt or content, a zero means "unknown".
  local said_something = text ~= "" or out.reasoning_parts or out.calls
  local uncounted = out.output_tokens == 0 and said_something
  local reply = {
    ok = not problem,
    text = text,
    reasoning = out.reasoning_parts and table.concat(out.reasoning_parts) or "",
    tool_calls = tool_calls(out, message),
    message = message,
    finish_reason = out.finish_reason,
    input_tokens = out.input_tokens ~= 0 and out.input_tokens or nil,
    output_tokens = not uncounted and out.output_tokens or nil,
    cached_tokens = out.cached_tokens,
    reasoning_tokens = out.reasoning_tokens,
    model = out.model_name,
    state = out.state,
    -- The client's, named for room.
    status = nil,
    cancelled = nil,
    ttft = nil,
    e2el = nil,
  }
  -- Apart, since a 17th field would double the size of every reply.
  if problem or out.logprobs or out.quantities then
    reply.error, reply.logprobs, reply.quantities = problem, out.logprobs, out.quantities
  end
  return reply
end
