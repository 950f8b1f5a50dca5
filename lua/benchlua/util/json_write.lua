-- Writes JSON. lua-cjson's writer has no fixed key order (servers cache by prefix, so order matters),
-- no empty array, and only 14 digits.
local buffer = require("string.buffer")
local json_text = require("benchlua.native.json_text")
local null = require("cjson").null

local put_string, put_number = json_text.put_string, json_text.put_number

local MAX_DEPTH = 1000

local write = {}

---The metatable of a table that is an array even when empty.
write.ARRAY = {}

---Sorts as it collects: objects are small, and table.sort stops the JIT.
---@param object table
---@param skipped? table<string, boolean>
---@return (string|number)[]
local function sorted_keys(object, skipped)
  local keys, count = {}, 0
  for key in pairs(object) do
    if not (skipped and skipped[key]) then
      count = count + 1
      keys[count] = key
    end
  end
  if count > 32 then
    table.sort(keys, function(a, b)
      return tostring(a) < tostring(b)
    end)
    return keys
  end
  for i = 2, count do
    local key, j = keys[i], i - 1
    while j > 0 and tostring(keys[j]) > tostring(key) do
      keys[j + 1], j = keys[j], j - 1
    end
    keys[j + 1] = key
  end
  return keys
end

---@param value table
---@return integer? length nil for an object
local function array_length(value)
  local count, highest = 0, 0
  for key in pairs(value) do
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then return nil end
    count, highest = count + 1, math.max(highest, key)
  end
  -- A few holes are nulls; a sparse table, such as a logit bias, is an object.
  if count > 0 and highest <= 2 * count or getmetatable(value) == write.ARRAY then return highest end
end

local put_value

---@param out string.buffer
---@param array table
---@param length integer
---@param depth integer
---@param indent? string
local function put_array(out, array, length, depth, indent)
  local nested = indent and type(array[1]) == "table"
  local line = nested and "\n" .. indent:rep(depth + 1) or ""
  local comma = indent and not nested and ", " or ","
  out:put("[")
  for i = 1, length do
    out:put(i > 1 and comma or "", line)
    put_value(out, array[i], depth + 1, indent)
  end
  out:put(nested and "\n" .. indent:rep(depth) or "", "]")
end

---@param out string.buffer
---@param object table
---@param depth integer
---@param indent? string
local function put_object(out, object, depth, indent)
  local shape = getmetatable(object)
  local keys = sorted_keys(object, shape and shape.listed)
  if shape and shape.keys then keys = table.move(keys, 1, #keys, #shape.keys + 1, { unpack(shape.keys) }) end
  local line = indent and "\n" .. indent:rep(depth + 1) or ""
  out:put("{")
  for i = 1, #keys do
    out:put(i > 1 and "," or "", line)
    put_string(out, tostring(keys[i]))
    out:put(indent and ": " or ":")
    put_value(out, object[keys[i]], depth + 1, indent)
  end
  out:put(indent and keys[1] and "\n" .. indent:rep(depth) or "", "}")
end

---@param out string.buffer
---@param value any
---@param depth integer
---@param indent? string
function put_value(out, value, depth, indent)
  local kind = type(value)
  if kind == "string" then
    put_string(out, value)
  elseif kind == "number" then
    put_number(out, value)
  elseif kind == "boolean" then
    out:put(value and "true" or "false")
  elseif kind == "nil" or value == null then
    out:put("null")
  elseif kind ~= "table" then
    error(("a %s cannot be written as JSON"):format(kind), 0)
  elseif depth >= MAX_DEPTH then
    error("a table holds itself, or is nested over 1,000 deep, so it cannot be written as JSON", 0)
  else
    local length = array_length(value)
    if length then
      put_array(out, value, length, depth, indent)
    else
      put_object(out, value, depth, indent)
    end
  end
end

local scratch = buffer.new()

---@param value any
---@param indent? string
---@return string
function write.text(value, indent)
  put_value(scratch:reset(), value, 0, indent)
  return scratch:tostring()
end

return write
