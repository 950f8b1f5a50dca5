-- Gives a request new first words, so that it shares no cached prefix with what was sent before.
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

local WORDS = 8
-- Ordinary tokens in every vocabulary, for a prompt of ids without a tokenizer.
local LOWEST_ID, HIGHEST_ID = 300, 3000

---@class FreshPrefix
---@field key number
---@field generated? Generated text whose first words can be replaced without a change of length
---@field real_only? boolean generated text is fresh as it is

local fresh_prefix = {}

---@param text string
---@param generated? Generated
---@return integer words at its start that are generated, and so are one token each
local function generated_words(text, generated)
  for _, head in ipairs(generated and generated.heads or {}) do
    if text:sub(1, #head) == head then return select(2, head:gsub("%S+", "")) end
  end
  return 0
end

---@param text string
---@param how FreshPrefix
---@param source TextSource
---@return string text
---@return integer added tokens
local function renew_text(text, how, source)
  local replaceable = math.min(WORDS, generated_words(text, how.generated))
  if replaceable == 0 then
    -- The space before it may change the tokens of the text's own first word.
    local words, tokenizer = source:text(WORDS, how.key) .. " ", source.tokenizer
    local first = tokenizer.exact and text:match("^%s*%S*")
    return words .. text, first and tokenizer:count(words .. first) - tokenizer:count(first) or WORDS
  end
  if how.real_only then return text, 0 end
  local count, last = 0, 0
  for after in text:gmatch("%S+()") do
    count, last = count + 1, after - 1
    if count == replaceable then break end
  end
  return source:text(count, how.key) .. text:sub(last + 1), 0
end

---@param messages table[]
---@param renew fun(text: string): string
---@return table[]
local function renew_messages(messages, renew)
  local first = tables.copy(messages[1])
  local content = first.content
  if type(content) == "table" then
    local parts = tables.copy(content)
    if type(parts[1]) ~= "table" or type(parts[1].text) ~= "string" then
      table.insert(parts, 1, { type = "text", text = "" })
    end
    parts[1] = tables.merge(parts[1], { text = renew(parts[1].text) })
    first.content = parts
  else
    first.content = renew(type(first.content) == "string" and first.content or "")
  end
  return { first, unpack(messages, 2) }
end

---@param ids integer[]
---@param key number
---@param source TextSource
---@return integer[]
local function renew_ids(ids, key, source)
  local copy, fresh, random = tables.copy(ids), source:ids(WORDS, key) or {}, rng.new(key)
  for i = 1, math.min(WORDS, #ids) do
    copy[i] = fresh[i] or random:int(LOWEST_ID, HIGHEST_ID)
  end
  return copy
end

---@param request benchlua.Request a copy, whose fields are replaced but not changed
---@param how FreshPrefix
---@param source TextSource
function fresh_prefix.apply(request, how, source)
  local added = 0
  local function renew(text)
    text, added = renew_text(text, how, source)
    return text
  end
  for _, field in ipairs({ "prompt", "query", "input" }) do
    if type(request[field]) == "string" then request[field] = renew(request[field]) end
  end
  if type(request.input) == "table" and type(request.input[1]) == "string" then
    request.input = tables.copy(request.input)
    for i, text in ipairs(request.input) do
      request.input[i] = renew(text)
    end
    added = added * #request.input
  end
  if request.messages then request.messages = renew_messages(request.messages, renew) end
  if request.token_ids then request.token_ids = renew_ids(request.token_ids, how.key, source) end
  request.input_tokens = request.input_tokens and request.input_tokens + added
end

return fresh_prefix
