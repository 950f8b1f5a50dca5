-- A record as a line of requests.jsonl.
local fields = require("benchlua.record.fields")
local json = require("benchlua.util.json")
local json_text = require("benchlua.native.json_text")
local types = require("benchlua.record.types")

local M = {}

local put_number, put_string = json_text.put_number, json_text.put_string

---@param buffer string.buffer
---@param value any
local function put_value(buffer, value)
  if type(value) == "number" then
    put_number(buffer, value)
  elseif type(value) == "string" then
    put_string(buffer, value)
  elseif type(value) == "boolean" or value == nil then
    buffer:put(value == nil and "null" or value and "true" or "false")
  else
    buffer:put(next(value) == nil and not getmetatable(value) and "{}" or json.encode(value))
  end
end

---Straight code, which the JIT compiles far better than a loop over fields of mixed types.
---@return fun(buffer: string.buffer, record: Record) put_members all but the gaps, each with a comma after it
local function compile()
  local always, optional = {}, {}
  for _, field in ipairs(fields.LIST) do
    local put = ([[buffer:put('"NAME":') put(buffer, record.NAME) buffer:put(",")]]):gsub("NAME", field.name)
    if not field.always then
      optional[#optional + 1] = ("if record.%s ~= nil then %s end"):format(field.name, put)
    elseif field.name ~= "itl_ms" then
      always[#always + 1] = put
    end
  end
  local source = "local put = ... return function(buffer, record) %s %s end"
  return assert(
    load(source:format(table.concat(always, " "), table.concat(optional, " ")), "=[benchlua/line]")
  )(put_value)
end

local put_members, has_types

---Adds a record's line, with its line break.
---@param buffer string.buffer
---@param record Record
function M.put(buffer, record)
  put_members = put_members or compile()
  put_members(buffer:put("{"), record)
  -- The long list of gaps goes last, so that a person can read the line.
  buffer:put('"itl_ms":[')
  local gaps = record.itl_ms
  if gaps and gaps[1] then
    put_number(buffer, gaps[1])
    for i = 2, #gaps do
      put_number(buffer:put(","), gaps[i])
    end
  end
  buffer:put("]}\n")
end

---@param value any a decoded line
---@return boolean
function M.is_record(value)
  has_types = has_types or types.checker(fields.schema())
  if not has_types(value) then return false end
  return (value.phase and value.due_s and value.end_s and (value.sent_s or not value.ok)) and true or false
end

return M
