-- Our own token counts, for what the server does not count: the tokenizer's, else an estimate.
local log = require("benchlua.util.log")

local USUAL_BYTES_A_TOKEN = 5
local LARGE_BYTES = 16384

local M = {}

---@param value any text, or lists and parts that hold some
---@param tokenizer { count: fun(self: any, text: string): integer }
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
---@return any
local function text_of(request)
  return request.input or request.messages or request.prompt or { request.query, request.documents }
end

local BYTES = {}
function BYTES.count(_, text)
  return #text
end

-- By byte, as numbers, so that counting takes no branch.
local IS_SPACE, STARTS_CJK = {}, {}
for byte = 0, 255 do
  IS_SPACE[byte] = string.char(byte):find("%s") and 1 or 0
  STARTS_CJK[byte] = byte >= 227 and byte <= 237 and 1 or 0
end

---No usual vocabulary has tokens of several words, or averages three Chinese, Japanese or Korean characters.
local FLOOR = {}
function FLOOR.count(_, text)
  local words, characters, after_space = 0, 0, 1
  for i = 1, #text do
    local byte = text:byte(i)
    local space = IS_SPACE[byte]
    words, characters, after_space = words + after_space * (1 - space), characters + STARTS_CJK[byte], space
  end
  return math.max(words, math.floor(characters / 3))
end

---What the counts need of the prompts that were let go, by request.
---@type table<benchlua.Request, { bytes: integer, least: integer, tokens: integer? }>
local gists = setmetatable({}, { __mode = "k" })

---Takes the prompt and its media out of a request that only these counts will read again.
---@param request benchlua.Request
---@param target Target
---@param body_bytes integer
function M.forget_prompt(request, target, body_bytes)
  if not request.input_tokens then
    if body_bytes < LARGE_BYTES then return end
    local text = text_of(request)
    gists[request] = {
      bytes = count_in(text, BYTES),
      least = count_in(text, FLOOR),
      tokens = (request.token_ids or not (target.counts_input or request.audio))
          and M.of_request(request, target)
        or nil,
    }
  end
  request.prompt, request.messages = nil, nil
  if request.token_ids then request.token_ids = nil end -- storing even a nil makes room for the field
  if request.audio then request.audio = {} end
end

---Shows without a tokenizer that the server cut a prompt. Words are counted only in a prompt that has
---more bytes for each token than ordinary text, since that takes time.
---@param request benchlua.Request
---@param counted integer input tokens, by the server
---@return integer? least tokens that the prompt has, if that is clearly more
function M.least_of_cut(request, counted)
  local text, gist = text_of(request), gists[request]
  if (gist and gist.bytes or count_in(text, BYTES)) < USUAL_BYTES_A_TOKEN * counted then return nil end
  local least = gist and gist.least or count_in(text, FLOOR)
  return least > 1.1 * counted + 16 and least or nil
end

---@param request benchlua.Request
---@param target Target
---@return integer count with what the server is known to add
function M.of_request(request, target)
  if request.input_tokens or request.token_ids then return request.input_tokens or #request.token_ids end
  local gist = gists[request]
  if gist and not (gist.tokens or target.offline) then
    log.warn_once(
      "input estimate",
      "a reply lacks its count of input tokens, so that is estimated from the prompt's size"
    )
  end
  if gist then return gist.tokens or math.ceil(gist.bytes / 4) end
  local tokenizer = target:text_source().tokenizer
  return count_in(text_of(request), tokenizer) + (target.overhead_tokens or 0)
end

---@class Asked
---@field choices integer
---@field tokens? integer the most output tokens, of all choices
---@field results? integer embeddings, scores or images

---@param request benchlua.Request
---@param target Target
---@param field string
---@return any value that `extra` puts into the body
local function extra(request, target, field)
  return request.extra and request.extra[field] or target.extra and target.extra[field]
end

---@param request benchlua.Request
---@param target Target
---@return integer?
local function results_asked(request, target)
  local documents = extra(request, target, "documents") or request.documents
  local list = documents or extra(request, target, "input") or request.input
  local count = request.sequences or type(list) == "table" and type(list[1]) ~= "number" and #list or nil
  local top_n = extra(request, target, "top_n") or request.top_n
  return count and type(top_n) == "number" and top_n > 0 and math.min(count, top_n) or count
end

---@param request benchlua.Request
---@param target Target
---@return integer?
local function images_asked(request, target)
  local n = extra(request, target, "n") or request.n or target.options and target.options.n
  return type(n) == "number" and n or nil
end

---@param request benchlua.Request
---@param target Target
---@return Asked
function M.asked(request, target)
  local config = extra(request, target, "generationConfig")
  local n = extra(request, target, "n") or type(config) == "table" and config.candidateCount
  local prompts = extra(request, target, "prompt")
  n = (type(n) == "number" and n or 1)
    * (type(prompts) == "table" and type(prompts[1]) ~= "number" and #prompts or 1)
  return {
    choices = n,
    tokens = request.max_tokens and request.max_tokens * n,
    results = not target.backend.generates
        and (results_asked(request, target) or images_asked(request, target))
      or nil,
  }
end

---A reply goes on from its prompt. A tokenizer that puts a space before every text would count its first twice.
---@param text string
---@param tokenizer Tokenizer
---@return integer
function M.of_text(text, tokenizer)
  local doubled = text:byte() == 32 and tokenizer:count(" a") > tokenizer:count("a") and text:find("%S")
  return tokenizer:count(doubled and text:sub(2) or text)
end

---@param out Out one choice
---@param tokenizer Tokenizer
---@return integer
local function count_output(out, tokenizer)
  if out.listed_tokens then return out.listed_tokens end
  local count = M.of_text(table.concat(out.text_parts), tokenizer)
    + M.of_text(table.concat(out.reasoning_parts or {}), tokenizer)
  for _, call in ipairs(out.calls or {}) do
    count = count + tokenizer:count((call.name or "") .. table.concat(call.parts))
  end
  return tokenizer.exact and count or math.max(count, out.frames)
end

---Fills in the counts that a successful reply lacks.
---@param reply Reply
---@param out Out
---@param request benchlua.Request
---@param target Target
---@return "server"|"tokenizer"|"estimate"|nil source of the count that the rates rest on
function M.complete(reply, out, request, target)
  local backend = target.backend
  local counted = reply.output_tokens or not backend.generates and reply.input_tokens
  if counted and reply.input_tokens then return "server" end
  -- Its work is measured in something else.
  if backend.quantities and not backend.generates then return counted and "server" or nil end
  local tokenizer = target:text_source().tokenizer
  local own = tokenizer.exact and "tokenizer" or "estimate"
  if not counted and backend.generates then
    reply.output_tokens = count_output(out, tokenizer)
    for _, other in ipairs(out.others or {}) do
      reply.output_tokens = reply.output_tokens + count_output(other, tokenizer)
    end
  end
  if not (reply.input_tokens or request.audio) then
    reply.input_tokens = M.of_request(request, target)
    if counted then
      log.warn_once(
        "input tokens",
        "the server does not count input tokens; they are our own count (%s)",
        own
      )
    end
  end
  return (counted or out.listed_tokens) and "server" or own
end

return M
