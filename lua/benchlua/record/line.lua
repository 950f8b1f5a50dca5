-- A record as a line of requests.jsonl.
local fields = require("benchlua.record.fields")
local json = require("benchlua.util.json")
local types = require("benchlua.record.types")

local M = {}

local NO_GAPS = json.array()

local always, optional = {}, {}
for _, field in ipairs(fields.LIST) do
  -- The long list of gaps always has a value, and goes last so that a person can read the line.
  table.insert(field.always and field.name ~= "itl_ms" and always or optional, field.name)
end
local shape, has_types = json.shape(always, optional), types.checker(fields.schema())

---@param record Record
---@return string
function M.encode(record)
  if not (record.itl_ms and record.itl_ms[1]) then record.itl_ms = NO_GAPS end
  return json.encode(shape(record))
end

---@param value any a decoded line
---@return boolean
function M.is_record(value)
  if not has_types(value) then return false end
  return (value.phase and value.due_s and value.end_s and (value.sent_s or not value.ok)) and true or false
end

return M
