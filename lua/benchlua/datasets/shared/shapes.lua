-- The shapes in which people keep prompts, each read into one kind of entry.
local conversation = require("benchlua.datasets.shared.conversation")
local json = require("benchlua.util.json")
local loose = require("benchlua.util.loose")
local text = require("benchlua.util.text")

local M = {}

---@class Entry : Conversation
---@field messages? table[] sent as they are, in place of the first turn
---@field token_ids? integer[]
---@field request table further fields of the item
---@field media? { kind: string, source: string }[]

-- Names that always mean the prompt, the surest first; and those that do when a file has nothing better.
M.SURE_COLUMNS = { "messages", "conversations", "conversation", "turns", "prompt", "instruction", "tokenids" }
M.LIKELY_COLUMNS = { "question", "problem", "query", "prompts", "inputids", "text", "input", "content" }

local REPLY_COLUMNS = { "output", "response", "completion", "answer", "solution", "canonicalsolution" }
local LIMIT_COLUMNS =
  { "maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "outputtokens" }
local MEDIA_COLUMNS = { "image", "images", "imagefiles", "audio", "video" }
local ANSWERS =
  { ["true"] = true, yes = true, ["1"] = true, ["false"] = false, no = false, ["0"] = false, [""] = false }

-- What the body of a batch line has that the run decides, or that is read on its own.
local NOT_EXTRA = { "model", "stream", "stream_options", "messages", "prompt", "input", "tools" }
local BODY_LIMITS = { "max_tokens", "max_completion_tokens", "max_output_tokens" }

---@param fields table
---@param names string[]
---@return any value the first that is neither absent nor an empty cell
---@return string? name
local function first_of(fields, names)
  for _, name in ipairs(names) do
    if fields[name] ~= nil and fields[name] ~= "" then return fields[name], name end
  end
end

--- A table's cell holds a list as JSON text.
---@param value any
---@return any
local function unpacked(value)
  return type(value) == "string" and value:find("^%s*[[{]") and json.decode(value) or value
end

---@param list any[]
---@param kind string
---@return boolean
local function all_are(list, kind)
  local count = 0
  for _, value in pairs(list) do
    if type(value) ~= kind then return false end
    count = count + 1
  end
  return count == #list
end

---@param messages table[]
---@return Entry?
---@return string? why
local function from_messages(messages)
  local entry, why = conversation.read(messages)
  ---@cast entry Entry?
  if not entry or not messages[1].role then return entry, why end
  for _, message in ipairs(messages) do
    message.role = conversation.role_of(message.role) or message.role
  end
  -- A file for training ends each row with the wanted reply, which is the server's to write.
  local last = #messages
  while last > 0 and messages[last].role == "assistant" do
    last = last - 1
  end
  entry.messages = {}
  for i = 1, last do
    entry.messages[i] = messages[i]
  end
  return entry
end

---@param value any
---@param name string
---@return Entry?
---@return string? why
local function from_value(value, name)
  if type(value) == "string" then return { turns = { value }, replies = {} } end
  if type(value) == "table" then
    if all_are(value, "string") then return { turns = value, replies = {} } end
    if all_are(value, "number") then return { turns = {}, replies = {}, token_ids = value } end
    if all_are(value, "table") then return from_messages(value) end
  end
  return nil, ("`%s` must be text, or a list of messages, turns or token ids"):format(name)
end

---@param body table
---@return Entry?
---@return string? why
local function from_batch(body)
  local value, name = first_of(body, { "messages", "prompt", "input" })
  if not name then return nil, "its `body` has no `messages`, `prompt` or `input`" end
  local entry, why = from_value(value, name)
  if not entry then return nil, why end
  entry.request = { max_tokens = first_of(body, BODY_LIMITS), tools = body.tools }
  -- A list of texts to embed is one request, not turns.
  if name == "input" and not entry.messages and type(value) == "table" then entry.request.input = value end
  for _, names in ipairs({ NOT_EXTRA, BODY_LIMITS }) do
    for _, field in ipairs(names) do
      body[field] = nil
    end
  end
  entry.request.extra = next(body) and body or nil
  return entry
end

---@param fields table
---@return { kind: string, source: string }[]?
local function media_of(fields)
  local media
  for _, name in ipairs(MEDIA_COLUMNS) do
    local value = unpacked(fields[name])
    for _, source in ipairs(type(value) == "table" and value[1] and value or { value ~= "" and value or nil }) do
      media = media or {}
      media[#media + 1] =
        { kind = name:sub(1, 5), source = type(source) == "table" and source.path or source }
    end
  end
  return media
end

---@param fields table
---@param column string?
---@return Entry?
---@return string? why
local function from_prompt_column(fields, column)
  local name = column and loose.name(column)
  for _, sure in ipairs(name and {} or M.SURE_COLUMNS) do
    if fields[sure] ~= nil and (not name or fields[name] == "") then name = sure end
  end
  local value = fields[name]
  if value == nil then
    if fields.audio then return { turns = {}, replies = {} } end
    return nil, column and ("the row has no `%s`"):format(column) or "the row has no prompt"
  end
  if name ~= "prompt" and name ~= "instruction" and not column and value ~= "" then
    value = unpacked(value)
    if type(value) ~= "table" then return nil, ("`%s` must be a list"):format(name) end
  end
  local detail = name == "instruction" and not column and first_of(fields, { "input", "context" })
  if type(value) == "string" and value:find("%S") and type(detail) == "string" and detail:find("%S") then
    value = value .. "\n\n" .. detail
  end
  return from_value(value, column or assert(name))
end

---@param row table
---@param column string?
---@return Entry?
---@return string? why
local function from_fields(row, column)
  local fields = loose.fields(row)
  if not column and type(fields.body) == "table" then return from_batch(fields.body) end
  local entry, why = from_prompt_column(fields, column)
  if not entry then return nil, why end
  local system, reply = first_of(fields, { "system", "systemprompt" }), first_of(fields, REPLY_COLUMNS)
  if type(system) == "string" and not entry.system then
    entry.system = system
    if entry.messages then table.insert(entry.messages, 1, { role = "system", content = system }) end
  end
  local ignore_eos = ANSWERS[text.trim(tostring(fields.ignoreeos or "")):lower()]
  if ignore_eos == nil then return nil, "its `ignore_eos` must be true or false" end
  if type(reply) == "string" and not entry.replies[1] then entry.replies[1] = reply end
  local tools, tags, extra = unpacked(fields.tools), unpacked(fields.tags), unpacked(fields.extra)
  entry.request = {
    max_tokens = first_of(fields, LIMIT_COLUMNS),
    ignore_eos = ignore_eos or nil,
    at = tonumber(fields.at),
    tools = type(tools) == "table" and tools[1] and tools or nil,
    tags = type(tags) == "table" and not tags[1] and tags or nil,
    extra = type(extra) == "table" and not extra[1] and extra or nil,
  }
  entry.media = media_of(fields)
  return entry
end

--- Reads a row of a file.
---@param row any
---@param column string? the field that holds the prompt, where it has none of the usual names
---@return Entry?
---@return string? why
function M.read(row, column)
  local entry, why
  if type(row) == "table" and not row[1] then
    entry, why = from_fields(row, column)
  else
    entry, why = from_value(row, "a row")
  end
  if not entry then return nil, why end
  entry.request = entry.request or {}
  local limit = entry.request.max_tokens
  if limit == nil then return entry end
  -- In a table "1.000" may be one or a thousand.
  local count = not tostring(limit):find("^%d+%.000$") and tonumber(limit)
  if not count or count < 0 or count % 1 ~= 0 then
    return nil,
      ("its output length must be a plain whole number, not `%s`"):format(text.clip(tostring(limit), 40))
  end
  entry.request.max_tokens = count
  return entry
end

--- Reads what a `map` function returned: a prompt, or an item whose other fields pass untouched.
---@param item any
---@return Entry?
---@return string? why
function M.mapped(item)
  if type(item) ~= "table" then return M.read(item) end
  local entry, why = from_value(item.prompt or item.messages or item.token_ids or item.turns or {}, "prompt")
  if not entry then return nil, "`map` gave an item in which " .. why end
  entry.request, entry.messages = {}, item.messages
  for name, value in pairs(item) do
    entry.request[name] = value
  end
  return entry
end

return M
