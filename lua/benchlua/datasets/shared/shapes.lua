-- The shapes in which people keep prompts, each read into one kind of entry.
local conversation = require("benchlua.datasets.shared.conversation")
local lists = require("benchlua.util.lists")
local loose = require("benchlua.util.loose")
local row_settings = require("benchlua.datasets.shared.row_settings")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

---@class Entry : Conversation
---@field messages? table[] sent as they are, in place of the first turn
---@field token_ids? integer[]
---@field request table further fields of the item
---@field media? { kind: string, source: string }[]
---@field unused? table<string, any> the row's fields that nothing took, by loose name
---@field mistyped? table<string, string> the type that each of those should have had

---@class RowReading
---@field column? string the field that holds the prompt, where it has none of the usual names
---@field delimiter? string of a table
---@field replies? boolean the recorded replies are needed
---@field sampling? boolean the backend takes OpenAI's sampling settings

-- Names that always mean the prompt, the surest first; and those that do when a file has nothing better.
M.SURE_COLUMNS = { "messages", "conversations", "conversation", "turns", "prompt", "instruction", "tokenids" }
M.LIKELY_COLUMNS = { "question", "problem", "query", "prompts", "inputids", "text", "input", "content" }

local REPLY_COLUMNS = { "output", "response", "completion", "answer", "solution", "canonicalsolution" }
local MEDIA_COLUMNS = { "image", "images", "imagefiles", "audio", "video" }
local BODY_LIMITS = { "max_tokens", "max_completion_tokens", "max_output_tokens" }

M.FIELD_NAMES = { "prompt", "messages", "image", "audio", "video", unpack(row_settings.NAMES) }

local take, unpacked = row_settings.take, row_settings.unpacked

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
  entry.messages = lists.first(messages, last)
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

--- A line of an OpenAI batch file. The run decides the model and whether to stream.
---@param fields table
---@return Entry?
---@return string? why
local function from_batch(fields)
  local body = take(fields, { "body" })
  local value, name = take(body, { "messages", "prompt", "input" })
  if not name then return nil, "its `body` has no `messages`, `prompt` or `input`" end
  local entry, why = from_value(value, name)
  if not entry then return nil, why end
  entry.request = { max_tokens = take(body, BODY_LIMITS), tools = take(body, { "tools" }) }
  -- A list of texts to embed is one request, not turns.
  if name == "input" and not entry.messages and type(value) == "table" then entry.request.input = value end
  if body.stream then body.stream = nil end
  for _, field in ipairs({ "model", "stream", "stream_options", "prompt", "input", unpack(BODY_LIMITS) }) do
    fields["body." .. field], body[field] = body[field], nil
  end
  entry.request.extra = next(body) and body or nil
  return entry
end

---@param fields table
---@return { kind: string, source: string }[]?
local function media_of(fields)
  local media
  for _, name in ipairs(MEDIA_COLUMNS) do
    local value = unpacked((take(fields, { name })))
    for _, source in ipairs(type(value) == "table" and value[1] and value or { value }) do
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
  if name then fields[name] = nil end
  if value == nil then
    if fields.audio then return { turns = {}, replies = {} } end
    return nil, column and ("the row has no `%s`"):format(column) or "the row has no prompt"
  end
  if name ~= "prompt" and name ~= "instruction" and not column and value ~= "" then
    value = unpacked(value)
    if type(value) ~= "table" then return nil, ("`%s` must be a list"):format(name) end
  end
  local detail = name == "instruction" and not column and take(fields, { "input", "context" })
  if type(value) == "string" and value:find("%S") and type(detail) == "string" and detail:find("%S") then
    value = value .. "\n\n" .. detail
  end
  return from_value(value, column or assert(name))
end

---@param entry Entry
---@param fields table
---@param reading RowReading
local function take_context(entry, fields, reading)
  local system, name = take(fields, (entry.system or entry.token_ids) and {} or { "system", "systemprompt" })
  if type(system) == "string" then
    entry.system = system
    if entry.messages then table.insert(entry.messages, 1, { role = "system", content = system }) end
  elseif name then
    fields[name], entry.mistyped = system, { [name] = "text" }
  end
  local reply = reading.replies and not entry.replies[1] and take(fields, REPLY_COLUMNS)
  if type(reply) == "string" then entry.replies[1] = reply end
  entry.request, entry.media = {}, media_of(fields)
end

---@param row table
---@param reading RowReading
---@return Entry?
---@return string? why
local function from_fields(row, reading)
  local fields = loose.fields(row)
  local is_batch = not reading.column and type(fields.body) == "table"
  -- Beside a `question` or ShareGPT's `conversations`, a `temperature` only says how the data was made.
  local is_request = not is_batch and (fields.messages or fields.prompt) ~= nil
  local entry, why
  if is_batch then
    entry, why = from_batch(fields)
  else
    entry, why = from_prompt_column(fields, reading.column)
    if entry then take_context(entry, fields, reading) end
  end
  if not entry then return nil, why end
  why = row_settings.read(entry, fields, is_request and reading.sampling or false)
  if why then return nil, why end
  entry.unused = fields
  local limit = entry.request.max_tokens
  entry.request.max_tokens = row_settings.count(limit, reading.delimiter)
  if limit ~= nil and not entry.request.max_tokens then
    return nil,
      ("its output length must be a plain whole number, not `%s`"):format(text.clip(tostring(limit), 40))
  end
  return entry
end

--- Reads a row of a file.
---@param row any
---@param reading RowReading
---@return Entry?
---@return string? why
function M.read(row, reading)
  if type(row) == "table" and not row[1] then return from_fields(row, reading) end
  local entry, why = from_value(row, "a row")
  if entry then entry.request = {} end
  return entry, why
end

--- Reads what a `map` function returned: a prompt, or an item whose other fields pass untouched.
---@param item any
---@return Entry?
---@return string? why
function M.mapped(item)
  if type(item) ~= "table" then return M.read(item, {}) end
  local entry, why = from_value(item.prompt or item.messages or item.token_ids or item.turns or {}, "prompt")
  if not entry then return nil, "`map` gave an item in which " .. why end
  entry.request, entry.messages = tables.copy(item), item.messages
  return entry
end

return M
