-- Values spelled as Python spells them. Parsers of vLLM's results rely on its key order, on `10.0` being
-- a float, and on one ASCII line.
local json = require("benchlua.util.json")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local M = {}

---@class VllmObject a JSON object that keeps the order of its keys
---@field keys string[]
---@field values table<string, any>
---@field floats table<string, boolean> the keys whose numbers are floats
local Object = {}
Object.__index = Object

---As `repr(float)`: the fewest digits that read back the same.
---@param value number
---@return string
function M.repr(value)
  local digits = text.digits(value)
  return digits:find("^%-?%d+$") and digits .. ".0" or digits
end

---@return VllmObject
function M.object()
  return setmetatable({ keys = {}, values = {}, floats = {} }, Object)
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

---@param key string
---@param value any a number, or lists of them. Infinity is written as the string "inf", since JSON has none
---@return VllmObject self
function Object:float(key, value)
  self.floats[key] = true
  return self:set(key, value)
end

---@param other VllmObject
---@param keys? string[] default: all
---@return VllmObject self
function Object:extend(other, keys)
  for _, key in ipairs(keys or other.keys) do
    self:set(key, other.values[key]).floats[key] = other.floats[key]
  end
  return self
end

---@param key string
---@return any
function Object:get(key)
  if self.values[key] ~= json.null then return self.values[key] end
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

---As `json.dump`, a piece at a time, since a detailed result can be hundreds of megabytes.
---@param write fun(piece: string)
---@param value any a VllmObject, a list or a scalar
---@param indent? string "" for `indent=4`
---@param as_float? boolean
---@param unmasked? boolean leave secrets in, as a command needs them
function M.dump(write, value, indent, as_float, unmasked)
  if type(value) == "number" and as_float and value == value then
    return write(math.abs(value) == math.huge and ('"%s"'):format(M.repr(value)) or M.repr(value))
  elseif type(value) ~= "table" then
    local encoded = unmasked and json.encode(value) or secrets.redact(json.encode(value))
    return write((encoded:gsub("[\194-\244][\128-\191]+", escape)))
  end
  local keys, deeper = value.keys, indent and indent .. "    "
  write(keys and "{" or "[")
  for i, member in ipairs(keys or value) do
    write((i > 1 and "," or "") .. (deeper and "\n" .. deeper or i > 1 and " " or ""))
    if keys then
      M.dump(write, member)
      write(": ")
      M.dump(write, value.values[member], deeper, value.floats[member], unmasked)
    else
      M.dump(write, member, deeper, as_float, unmasked)
    end
  end
  write((indent and (keys or value)[1] and "\n" .. indent or "") .. (keys and "}" or "]"))
end

---@param source string JSON that is known to be whole
---@param at integer
---@return any value
---@return integer after
---@return boolean is_float or a list that holds one
local function read_value(source, at)
  at = source:find("[^%s,:]", at) --[[@as integer]]
  local opening = source:match("^[[{]", at)
  if not opening then
    local last = select(2, source:find('^[^%s,%]}"]+', at))
    while not last or source:find('^"', at) and not json.decode(source:sub(at, last)) do
      last = source:find('"', (last or at) + 1, true)
    end
    local token = source:sub(at, last)
    return json.decode_keeping_nulls(token), last + 1, token:find("^%-?%d*[.eEI]") ~= nil
  end
  local members, has_float = opening == "{" and M.object() or {}, false
  at = at + 1
  while not source:find("^%s*[%]}]", at) do
    local key, value, is_float
    if opening == "{" then
      key, at = read_value(source, at)
    end
    value, at, is_float = read_value(source, at)
    if key then
      members:set(key, value).floats[key] = is_float
    else
      members[#members + 1], has_float = value, has_float or is_float
    end
  end
  return members, source:find("[%]}]", at) + 1, has_float
end

---As `json.loads`: objects keep the order of their keys, and 1.0 stays a float.
---@param source string
---@return any value
---@return string? why
function M.load(source)
  local value, why = json.decode_keeping_nulls(source)
  if value == nil then return nil, why end
  return (read_value(source, 1))
end

return M
