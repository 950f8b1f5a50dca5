-- A request as the user writes it, and as a backend gets it.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local new_table = require("table.new")
local schema = require("benchlua.util.schema")
local text = require("benchlua.util.text")

---@alias benchlua.Request bl.Request

local request = {}

local TYPES = {
  prompt = "string",
  messages = "table",
  token_ids = "table",
  max_tokens = "number",
  input_tokens = "number",
  shared_tokens = "number",
  shared_fraction = "number",
  node = "string",
  parents = "table",
  replica = "number",
  tools = "table",
  tags = "table",
  model = "string",
  target = "string",
  headers = "table",
  extra = "table",
  cancel = "table",
}
-- A backend of the user's may take these in another type, so that only earns a warning.
local USUAL_TYPES = {
  ignore_eos = "boolean",
  stream = "boolean",
  min_tokens = "number",
  temperature = "number",
  top_p = "number",
  top_k = "number",
  seed = "number",
}
local LONG_NAMES = {
  "prompt",
  "messages",
  "token_ids",
  "max_tokens",
  "min_tokens",
  "ignore_eos",
  "temperature",
  "headers",
  "stream",
  "cancel",
  "target",
}
-- A backend of the user's may want any field, but these are far likelier to be slips.
---@type table<any, string|false> it also remembers what `meant_by` has found
local NEAR_MISSES = {
  max_new_tokens = "max_tokens",
  max_completion_tokens = "max_tokens",
  max_output_tokens = "max_tokens",
  output_tokens = "max_tokens",
  tag = "tags",
  extra_body = "extra",
}
local MAX_DEPTH = 8
local warned = {}
local CANCEL_FIELDS = { after = "time", frames = { type = "integer", min = 1, max = 1e9 } }

---@param content any
---@return string? text nil if there is anything but text
local function plain_text(content)
  if type(content) ~= "table" then return type(content) == "string" and content or nil end
  local pieces = {}
  for i, part in ipairs(content) do
    if type(part) ~= "table" or part.type ~= "text" then return nil end
    pieces[i] = part.text
  end
  return table.concat(pieces)
end

---@param messages table[]
---@return string?
local function as_prompt(messages)
  local pieces = {}
  for i, message in ipairs(messages) do
    pieces[i] = type(message) == "table" and plain_text(message.content) or nil
    if not pieces[i] then return nil end
  end
  return #pieces == 1 and pieces[1] or table.concat(pieces, "\n\n")
end

---@param name any of a field that no built-in backend is known to read
---@return string|false name that it is a slip for
local function meant_by(name)
  if NEAR_MISSES[name] == nil and type(name) == "string" then
    local nearest = text.nearest(name, LONG_NAMES)
    NEAR_MISSES[name] = nearest
        and math.abs(#nearest - #name) <= 1
        and nearest:sub(1, 2) == name:sub(1, 2)
        and nearest
      or false
  end
  return NEAR_MISSES[name] or false
end

---@param name string of the field, since each is warned of once
---@param format string
---@param ... any
local function warn(name, format, ...)
  if warned[name] then return end
  warned[name] = true
  local file, line = errors.user_place()
  log.warn("%s%s", file and ("%s:%d: "):format(file, line) or "", format:format(...))
end

---@param value any part of a body
---@param depth? integer
---@return string? problem such as ".top_p is nan, which JSON cannot hold"
function request.unwritable(value, depth)
  if type(value) == "table" then
    for key, member in pairs((depth or 0) < MAX_DEPTH and value or {}) do
      local problem = request.unwritable(member, (depth or 0) + 1)
      if problem then return "." .. tostring(key) .. problem end
    end
  elseif type(value) == "function" or type(value) == "number" and value - value ~= 0 then
    return (" is %s, which JSON cannot hold"):format(type(value) == "number" and value or "a function")
  end
end

---@param given benchlua.Request|string|fun(): benchlua.Request
---@param index integer names it in errors
---@return benchlua.Request copy
function request.check(given, index)
  if type(given) == "function" then given = given() end
  if type(given) == "string" then return { prompt = given } end
  if type(given) ~= "table" then
    errors.misuse('request %d is %s, not a table such as { prompt = "Hi" }', index, tostring(given))
  end
  local copy = new_table(0, 8)
  for name, value in pairs(given) do
    local wanted = TYPES[name]
    if wanted and type(value) ~= wanted then
      errors.misuse("request %d: `%s` must be a %s, not a %s", index, name, wanted, type(value))
    elseif value ~= value and (wanted or USUAL_TYPES[name]) then
      errors.misuse("request %d: `%s` is nan", index, name)
    elseif USUAL_TYPES[name] and type(value) ~= USUAL_TYPES[name] then
      warn(name, "request %d: `%s` should be a %s, not a %s", index, name, USUAL_TYPES[name], type(value))
    elseif name == "system" then
      warn(
        name,
        'no built-in backend reads a request\'s `system`; put { role = "system", content = ... } first in `messages`'
      )
    elseif not (wanted or USUAL_TYPES[name]) and meant_by(name) and given[meant_by(name)] == nil then
      warn(name, "no built-in backend reads a request's `%s`; did you mean `%s`?", name, meant_by(name))
    end
    copy[name] = value
  end
  if copy.max_tokens and not (copy.max_tokens >= 0 and copy.max_tokens % 1 == 0) then
    errors.misuse("request %d: `max_tokens` must be a whole number, not %s", index, copy.max_tokens)
  elseif copy.messages and type(copy.messages[1]) ~= "table" then
    errors.misuse('request %d: `messages` is a list such as { { role = "user", content = "Hi" } }', index)
  end
  local problem = copy.extra and request.unwritable(copy.extra)
  if problem then errors.misuse("request %d: extra%s", index, problem) end
  if copy.cancel then copy.cancel = schema.check(copy.cancel, CANCEL_FIELDS, "cancel") end
  return copy
end

---Plain text reaches a backend both ways.
---@param checked benchlua.Request
function request.complete(checked)
  if checked.messages then
    checked.prompt = checked.prompt or as_prompt(checked.messages)
  elseif checked.prompt then
    checked.messages = { { role = "user", content = checked.prompt } }
  end
end

---@param messages table[]
---@return number share of their text that leads up to the last reply of the assistant
function request.history_share(messages)
  local history, all = 0, 0
  for _, message in ipairs(messages) do
    all = all + #(type(message) == "table" and plain_text(message.content) or "")
    if type(message) == "table" and message.role == "assistant" then history = all end
  end
  return history / math.max(all, 1)
end

---Whether an item can be sent as it is, or is only material for a session.
---@param item any
---@return boolean
function request.is_sendable(item)
  if type(item) ~= "table" then return type(item) == "string" end
  return (item.prompt or item.messages or item.token_ids or item.input or item.query or item.audio) ~= nil
end

return request
