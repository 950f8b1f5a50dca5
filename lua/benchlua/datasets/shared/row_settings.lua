-- What a row holds beside its prompt: a length, a time, tools, tags, sampling settings. Each field that is
-- used is taken out of the row, so that what is left can be named to the user.
local dates = require("benchlua.datasets.shared.dates")
local json = require("benchlua.util.json")
local loose = require("benchlua.util.loose")
local numbers = require("benchlua.datasets.shared.numbers")
local text = require("benchlua.util.text")

local M = {}

local LIMIT_COLUMNS =
  { "maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "outputtokens" }

local unix_time = dates.reader(nil, 0)

--- A table's cell holds a list as JSON text.
---@param value any
---@return any
function M.unpacked(value)
  return type(value) == "string" and value:find("^%s*[[{]") and json.decode(value) or value
end

--- Removes and returns the first of these fields that is neither absent nor an empty cell.
---@param fields table
---@param names string[]
---@return any value
---@return string? name
function M.take(fields, names)
  for _, name in ipairs(names) do
    local value = fields[name]
    if value ~= nil and value ~= "" then
      fields[name] = nil
      return value, name
    end
  end
end

---@param value any
---@return number? finite
local function number_in(value)
  local number = tonumber(value) or numbers.read(value)
  return number and math.abs(number) < math.huge and number or nil
end

---By what a message calls the type: a function that gives the value, or nil if it has another type.
---@type table<string, fun(value: any, written: any): any>
local READERS = {
  ["a number"] = number_in,
  ["a list"] = function(value)
    return type(value) == "table" and (value[1] or not next(value)) and value or nil
  end,
  ["an object"] = function(value)
    return type(value) == "table" and not value[1] and value or nil
  end,
  ["text or JSON"] = function(value, written)
    -- A stop sequence such as "[1]" or "{}" only happens to be JSON.
    if type(value) == "table" and type(value[1] or next(value)) ~= "string" then return written end
    return (type(value) == "string" or type(value) == "table") and value or nil
  end,
  ["seconds, or a time such as 2024-01-31T18:15:46Z"] = function(value)
    -- One row cannot show whether 01/02/2024 is in January.
    return number_in(value) or not dates.day_month_order(value) and unix_time(value) or nil
  end,
}

local ITEM_FIELDS = {
  at = "seconds, or a time such as 2024-01-31T18:15:46Z",
  tools = "a list",
  tags = "an object",
  extra = "an object",
}
-- OpenAI's and vLLM's. `n` is not among them, since files number their rows with it.
local SAMPLING_FIELDS = {
  temperature = "a number",
  top_p = "a number",
  top_k = "a number",
  min_p = "a number",
  seed = "a number",
  frequency_penalty = "a number",
  presence_penalty = "a number",
  repetition_penalty = "a number",
  stop = "text or JSON",
  tool_choice = "text or JSON",
  reasoning_effort = "text or JSON",
  response_format = "an object",
  logit_bias = "an object",
  chat_template_kwargs = "an object",
}

--- The fields that a misspelt one may have meant.
M.NAMES = {
  "system",
  "max_tokens",
  "ignore_eos",
  "tools",
  "tags",
  "extra",
  unpack(text.sorted_keys(SAMPLING_FIELDS)),
}

--- A field of another type is no error, since public files use these names for other things too.
---@param entry Entry
---@param fields table
---@param types table<string, string>
---@param into? table
---@return table? into
local function take_typed(entry, fields, types, into)
  for name, wanted in pairs(types) do
    local key = loose.name(name)
    if fields[key] ~= nil and fields[key] ~= "" then
      local value = READERS[wanted](M.unpacked(fields[key]), fields[key])
      if value == nil then
        entry.mistyped = entry.mistyped or {}
        entry.mistyped[key] = wanted
      elseif not (into and into[name]) then
        into = into or {}
        into[name], fields[key] = value, nil
      end
    end
  end
  return into
end

--- A count has no fraction, so 1,200 and 1.200 are both 1200. Only 1.000 may be one or a thousand, and so may
--- 1,000 where semicolons suggest a decimal comma.
---@param cell any
---@param delimiter string?
---@return integer?
function M.count(cell, delimiter)
  local count = tonumber(cell)
  if type(cell) == "string" and cell:find("[^%d]") then
    cell = text.trim(cell)
    if cell:find("^%d+%.000$") then return nil end
    local mark = numbers.decimal_mark_of(cell, true) or delimiter ~= ";" and cell:find(",") and "." or nil
    if not count or count % 1 ~= 0 or cell:find("^[1-9]%d?%d?%.%d%d%d$") then
      count = numbers.read(cell, mark)
    end
  end
  return count and count >= 0 and count % 1 == 0 and count or nil
end

---@param entry Entry its request gains the settings; what it has already wins
---@param fields table by loose name
---@param sampling boolean take the sampling settings too, to be sent in the body
---@return string? why the row is broken
function M.read(entry, fields, sampling)
  local request = entry.request
  local ignore_eos = text.boolean(M.take(fields, { "ignoreeos" }) or false)
  if ignore_eos == nil then return "its `ignore_eos` must be true or false" end
  request.ignore_eos = ignore_eos or nil
  request.max_tokens = request.max_tokens or M.take(fields, LIMIT_COLUMNS)
  take_typed(entry, fields, ITEM_FIELDS, request)
  if type(request.tools) == "table" and not request.tools[1] then request.tools = nil end
  if sampling then request.extra = take_typed(entry, fields, SAMPLING_FIELDS, request.extra) end
end

return M
