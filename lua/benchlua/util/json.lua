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

-- lua-cjson reads [] and {} alike, so an empty array is given this element to be known by.
local EMPTY_MARK, EMPTY_MARK_TEXT = "\0[]", '["\\u0000[]"]'

---A pattern would try every byte, which takes longer than parsing does.
---@param source string
---@return boolean
local function may_hold_empty_array(source)
  local at = source:find("[", 1, true)
  while at do
    local after = source:byte(at + 1) or 0
    if after == 93 or after <= 32 and source:find("^%s*%]", at + 1) then return true end
    at = source:find("[", at + 1, true)
  end
  return false
end

---@param source string
---@return string
local function mark_empty_arrays(source)
  local quote, string_end = source:find('"', 1, true), 0
  return (
    source:gsub("()%[%s*%]", function(at)
      while quote and quote < at do
        string_end = quote
        repeat
          string_end = source:find('["\\]', string_end + 1) or #source + 1
          local escape = source:byte(string_end) == 92
          string_end = string_end + (escape and 1 or 0)
        until not escape
        quote = source:find('"', string_end + 1, true)
      end
      return at > string_end and EMPTY_MARK_TEXT or nil
    end)
  )
end

---Half a surrogate pair is legal JSON, but lua-cjson refuses it.
---@param source string
---@return string
local function replace_lone_surrogates(source)
  local paired_until = 0
  return (
    source
      :gsub("()\\(.)", function(at, letter)
        if letter == "u" and at > paired_until and source:find("^[dD][89a-fA-F]%x%x", at + 2) then
          if not source:find("^[dD][89abAB]%x%x\\u[dD][c-fC-F]%x%x", at + 2) then return "\\ufffd\1" end
          paired_until = at + 6
        end
      end)
      :gsub("\1%x%x%x%x", "")
  )
end

---@param value table
---@param keep_nulls boolean
---@return table
local function tidy(value, keep_nulls)
  for key, member in pairs(value) do
    if type(member) == "table" then
      tidy(member, keep_nulls)
    elseif member == null and not keep_nulls then
      value[key] = nil
    elseif member == EMPTY_MARK then
      value[key] = nil
      return json.array(value)
    end
  end
  return value
end

---@param source string
---@param keep_nulls boolean
---@return any value
---@return string? why
local function decode(source, keep_nulls)
  local strict, strict_value = read(source, ARRAY, keep_nulls and null or nil)
  if strict then return strict_value, nil end
  local ok, value = pcall(parse, may_hold_empty_array(source) and mark_empty_arrays(source) or source)
  if not ok then
    -- RFC 8259 lets a parser pass over a byte-order mark.
    if source:find("^\239\187\191[^\239]") then return decode(source:sub(4), keep_nulls) end
    ok, value = pcall(parse, source) -- so that the position in the message is right
    if not ok and source:find("\\u[dD]") and not source:find("\1") then
      ok, value = pcall(parse, mark_empty_arrays(replace_lone_surrogates(source)))
    end
  end
  if not ok then
    return nil, value
  elseif type(value) == "table" then
    return tidy(value, keep_nulls), nil
  elseif value ~= null or keep_nulls then
    return value
  end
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
