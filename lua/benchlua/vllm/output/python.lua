-- Values spelled as Python spells them. Parsers of vLLM's results rely on its key order, on `10.0` being
-- a float, and on one ASCII line.
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local M = {}

local Float, Floats = {}, {}

---@class VllmObject a JSON object that keeps the order of its keys
---@field keys string[]
---@field values table<string, any>
local Object = {}
Object.__index = Object

---As `repr(float)`: the fewest digits that read back the same.
---@param value number
---@return string
function M.repr(value)
  if math.abs(value) == math.huge then return value > 0 and "inf" or "-inf" end
  local digits
  for precision = 15, 17 do
    digits = ("%." .. precision .. "g"):format(value)
    if tonumber(digits) == value then break end
  end
  return digits:find("^%-?%d+$") and digits .. ".0" or digits
end

---Marks a number as a float. Infinity is written as the string "inf", since JSON has none.
---@param value number?
---@return table
function M.float(value)
  return setmetatable({ value }, Float)
end

---Marks a list as one of floats.
---@param list any[]
---@return table
function M.floats(list)
  return setmetatable({ list }, Floats)
end

---@param value any
---@return any bare without its float mark
function M.plain(value)
  if getmetatable(value) == Float or getmetatable(value) == Floats then return value[1] end
  return value
end

---@return VllmObject
function M.object()
  return setmetatable({ keys = {}, values = {} }, Object)
end

---@param key string
---@param value any nil is written as null
---@return VllmObject self
function Object:set(key, value)
  if self.values[key] == nil then table.insert(self.keys, key) end
  if value == nil then value = json.null end
  self.values[key] = value
  return self
end

---@param other VllmObject
---@return VllmObject self
function Object:extend(other)
  for _, key in ipairs(other.keys) do
    self:set(key, other.values[key])
  end
  return self
end

---@param key string
---@return any
function Object:get(key)
  local value = M.plain(self.values[key])
  if value ~= json.null then return value end
end

---@param sequence string one character in UTF-8
---@return string
local function escape(sequence)
  local code = sequence:byte() % 2 ^ (7 - #sequence)
  for i = 2, #sequence do
    code = code * 64 + sequence:byte(i) % 64
  end
  if code < 0x10000 then return ("\\u%04x"):format(code) end
  return ("\\u%04x\\u%04x"):format(0xd7c0 + math.floor(code / 1024), 0xdc00 + code % 1024)
end

local encode

---@param brackets string
---@param members string[]
---@param indent string?
---@return string
local function enclose(brackets, members, indent)
  if #members == 0 then return brackets end
  local inside = indent and "\n" .. indent .. "    " or ""
  local body = table.concat(members, indent and "," .. inside or ", ")
  return brackets:sub(1, 1) .. inside .. body .. (indent and "\n" .. indent or "") .. brackets:sub(2)
end

---@param value table
---@param indent string?
---@param as_float boolean?
---@return string
local function encode_table(value, indent, as_float)
  local members, deeper = {}, indent and indent .. "    "
  local ordered = getmetatable(value) == Object
  if not ordered and (value[1] ~= nil or next(value) == nil) then
    for i, member in ipairs(value) do
      members[i] = encode(member, deeper, as_float)
    end
    return enclose("[]", members, indent)
  end
  for i, key in ipairs(ordered and value.keys or text.sorted_keys(value)) do
    members[i] = encode(key) .. ": " .. encode((ordered and value.values or value)[key], deeper)
  end
  return enclose("{}", members, indent)
end

---@param value any
---@param indent string?
---@param as_float boolean?
---@return string
function encode(value, indent, as_float)
  local kind = type(value)
  if kind == "table" and M.plain(value) ~= value then
    return encode(value[1], indent, true)
  elseif kind == "table" then
    return encode_table(value, indent, as_float)
  elseif kind == "number" and math.abs(value) == math.huge then
    return ('"%s"'):format(M.repr(value))
  elseif kind == "number" and as_float and value == value then
    return M.repr(value)
  end
  return (json.encode(value):gsub("[\194-\244][\128-\191]+", escape))
end

---As `json.dumps(value)`, or with `indent=4`.
---@param value any
---@param indented? boolean
---@return string
function M.dumps(value, indented)
  return encode(value, indented and "" or nil)
end

return M
