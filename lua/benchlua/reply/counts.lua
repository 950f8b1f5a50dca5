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

---@param request benchlua.Request
---@param target Target
---@return integer how many replies the body's `n` asks for at once
local function choices_of(request, target)
  local n = request.extra and request.extra.n or target.extra and target.extra.n
  return type(n) == "number" and n or 1
end

---@param request benchlua.Request
---@param target Target
---@return integer? most output tokens
function tokens.asked_of(request, target)
  return request.max_tokens and request.max_tokens * choices_of(request, target)
end

---A reply goes on from its prompt. A tokenizer that puts a space before every text would count its first twice.
---@param text string
---@param tokenizer Tokenizer
---@return integer
local function count_continuation(text, tokenizer)
  local doubled = text:byte() == 32 and tokenizer:count(" a") > tokenizer:count("a") and text:find("%S")
  return tokenizer:count(doubled and text:sub(2) or text)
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
    local count = count_continuation(reply.text, tokenizer) + count_continuation(reply.reasoning, tokenizer)
    for _, call in ipairs(reply.tool_calls) do
      count = count + tokenizer:count(call.name .. call.arguments)
    end
    if choices_of(request, target) > 1 then
      log.warn_once(
        "choices",
        "with n above 1 and no usage from the server, output tokens may be counted too low"
      )
    end
    reply.output_tokens = tokenizer.exact and count or math.max(count, frames)
  end
  reply.input_tokens = reply.input_tokens or tokens.of_request(request, target)
  return counted and "server" or own
end

return tokens
