-- JSON as Lua programs expect it: null is nil, and what is read is written back the same.
local cjson = require("cjson")
local lists = require("benchlua.util.lists")
local read = require("benchlua.json_reader")
local write = require("benchlua.json_writer")

local parse, null, ARRAY = cjson.decode, cjson.null, { is_array = true }

local json = {}

---Written as null, where nil would leave the field out.
json.null = null

---Marks a table as an array, so that it is written as [] when empty.
---@generic T: table
---@param list? T
---@return T
function json.array(list)
  return setmetatable(list or {}, ARRAY)
end

---Returns a function that marks objects: these keys come first, in order, as null if nil.
---@param keys string[]
---@return fun(object: table): any
function json.shape(keys)
  local shape = { keys = keys, listed = lists.set(keys) }
  return function(object)
    return setmetatable(object, shape)
  end
end

---@param value any
---@return string
function json.encode(value)
  return write(value)
end

---@param value any
---@return string
function json.pretty(value)
  return write(value, true)
end

---@param source string
---@param keep_nulls boolean
---@return any value
---@return string? why
local function decode(source, keep_nulls)
  local good, value = read(source, ARRAY, keep_nulls and null or nil, nil, nil, true)
  if good then return value, nil end
  -- RFC 8259 lets a parser pass over a byte-order mark.
  if source:find("^\239\187\191[^\239]") then return decode(source:sub(4), keep_nulls) end
  -- lua-cjson words the fault. It would stop at half a surrogate pair, which is legal JSON.
  return nil, select(2, pcall(parse, (source:gsub("\\u[dD]", "\\u0"))))
end

---@param source string
---@return any value nil for null too
---@return string? why
function json.decode(source)
  return decode(source, false)
end

---For JSON that is passed on, where a null means something: each becomes `json.null`.
---@param source string
---@return any value
---@return string? why
function json.decode_keeping_nulls(source)
  return decode(source, true)
end

---Returns a faster `decode` for text that is known to be valid. It may leave out members with other names, at any depth.
---@param names string[]
---@return fun(source: string): any, string?
function json.decoder_of(names)
  local wanted = lists.set(names)
  return function(source)
    local strict, value = read(source, ARRAY, nil, wanted, #names)
    if strict then return value end
    return json.decode(source)
  end
end

return json
