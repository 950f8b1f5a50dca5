-- Token counts where the server gives none: the tokenizer's, else an estimate.
local log = require("benchlua.util.log")

local tokens = {}

---@param value any text, or lists and parts that hold some
---@param tokenizer Tokenizer
---@return integer
local function count_in(value, tokenizer)
  if type(value) ~= "table" then return type(value) == "string" and tokenizer:count(value) or 0 end
  local count = count_in(value.content or value.text, tokenizer)
  for _, member in ipairs(value) do
    count = count + (type(member) == "number" and 1 or count_in(member, tokenizer))
  end
  return count
end

---@param request benchlua.Request
---@param target Target
---@return integer count with what the server is known to add
function tokens.of_request(request, target)
  if request.input_tokens or request.token_ids then return request.input_tokens or #request.token_ids end
  local tokenizer = target:text_source().tokenizer
  local text = request.input or request.messages or request.prompt or { request.query, request.documents }
  return count_in(text, tokenizer) + (target.overhead_tokens or 0)
end

---Fills in the counts that a successful reply lacks.
---@param reply Reply
---@param frames integer with content
---@param request benchlua.Request
---@param target Target
---@return "server"|"tokenizer"|"estimate" source of the count that the rates rest on
function tokens.complete(reply, frames, request, target)
  local counted = reply.output_tokens or not target.backend.generates and reply.input_tokens
  if counted and reply.input_tokens then return "server" end
  local tokenizer = target:text_source().tokenizer
  local own = tokenizer.exact and "tokenizer" or "estimate"
  if counted then
    log.warn_once("input tokens", "the server does not count input tokens; they are our own count (%s)", own)
  elseif target.backend.generates then
    local count = tokenizer:count(reply.text) + tokenizer:count(reply.reasoning)
    for _, call in ipairs(reply.tool_calls) do
      count = count + tokenizer:count(call.name .. call.arguments)
    end
    reply.output_tokens = tokenizer.exact and count or math.max(count, frames)
  end
  reply.input_tokens = reply.input_tokens or tokens.of_request(request, target)
  return counted and "server" or own
end

return tokens
