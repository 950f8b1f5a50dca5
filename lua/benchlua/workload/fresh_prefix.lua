-- Gives a request new first words, so that it shares no cached prefix with what was sent before.
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

local WORDS = 8
-- Ordinary tokens in every vocabulary, for a prompt of ids without a tokenizer.
local LOWEST_ID, HIGHEST_ID = 300, 3000

---@class Opening
---@field key number
---@field made? Made made-up text, whose first words can be replaced without a change of length
---@field real_only? boolean made-up text is fresh as it is

local opening = {}

---@param text string
---@param made? Made
---@return integer words at its start that are made up, and so are one token each
local function made_up_words(text, made)
  for _, head in ipairs(made and made.heads or {}) do
    if text:sub(1, #head) == head then return select(2, head:gsub("%S+", "")) end
  end
  return 0
end

---@param text string
---@param how Opening
---@param source TextSource
---@return string text
---@return integer added tokens
local function reopen_text(text, how, source)
  local replaceable = math.min(WORDS, made_up_words(text, how.made))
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
---@param reopen fun(text: string): string
---@return table[]
local function reopen_messages(messages, reopen)
  local first = tables.copy(messages[1])
  local content = first.content
  if type(content) == "table" then
    local parts = tables.copy(content)
    if type(parts[1]) ~= "table" or type(parts[1].text) ~= "string" then
      table.insert(parts, 1, { type = "text", text = "" })
    end
    parts[1] = tables.merge(parts[1], { text = reopen(parts[1].text) })
    first.content = parts
  else
    first.content = reopen(type(first.content) == "string" and first.content or "")
  end
  return { first, unpack(messages, 2) }
end

---@param ids integer[]
---@param key number
---@param source TextSource
---@return integer[]
local function reopen_ids(ids, key, source)
  local copy, fresh, random = tables.copy(ids), source:ids(WORDS, key) or {}, rng.new(key)
  for i = 1, math.min(WORDS, #ids) do
    copy[i] = fresh[i] or random:int(LOWEST_ID, HIGHEST_ID)
  end
  return copy
end

---@param request benchlua.Request a copy, whose fields are replaced but not changed
---@param how Opening
---@param source TextSource
function opening.apply(request, how, source)
  local added = 0
  local function reopen(text)
    text, added = reopen_text(text, how, source)
    return text
  end
  for _, field in ipairs({ "prompt", "query", "input" }) do
    if type(request[field]) == "string" then request[field] = reopen(request[field]) end
  end
  if type(request.input) == "table" and type(request.input[1]) == "string" then
    request.input = tables.copy(request.input)
    for i, text in ipairs(request.input) do
      request.input[i] = reopen(text)
    end
    added = added * #request.input
  end
  if request.messages then request.messages = reopen_messages(request.messages, reopen) end
  if request.token_ids then request.token_ids = reopen_ids(request.token_ids, how.key, source) end
  request.input_tokens = request.input_tokens and request.input_tokens + added
end

return opening
