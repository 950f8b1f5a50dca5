-- A tokenizer read from the text of a tokenizer.json.
local errors = require("benchlua.util.errors")
local ffi = require("ffi")
local new_table = require("table.new")
local C = require("benchlua.native.ffi").declare("tokenizer/tokenizer")

local ERROR_BYTES = 256
local ID_LIMIT = 2 ^ 32

local size_out = ffi.new("size_t[1]")

---@class Tokenizer
---@field exact boolean false where counts are estimates
---@field special_count integer? the tokens, such as BOS, that the model puts around one text; nil if unknown
---@field count fun(self: Tokenizer, text: string): integer
---@field encode fun(self: Tokenizer, text: string): integer[]
---@field decode fun(self: Tokenizer, ids: integer[], skip_special?: boolean): string

---@class ExactTokenizer : Tokenizer
---@field size integer one more than the highest id
---@field package handle ffi.cdata*
local Exact = { exact = true }
Exact.__index = Exact

---@param tokenizer ExactTokenizer
---@param result ffi.cdata*?
---@return any result
---@return integer size
local function checked(tokenizer, result)
  if result == nil then
    errors.misuse("the tokenizer failed: %s", ffi.string(C.bl_tokenizer_error(tokenizer.handle)))
  end
  return result, tonumber(size_out[0]) --[[@as integer]]
end

---@param tokenizer ExactTokenizer
---@param text string
---@return any ids from 0, until the next call
---@return integer count
local function encode(tokenizer, text)
  if type(text) ~= "string" then
    errors.misuse("a tokenizer takes a string, as in tokenizer:encode(text), not %s", type(text))
  end
  return checked(tokenizer, C.bl_tokenizer_encode(tokenizer.handle, text, #text, size_out))
end

---@param text string
---@return integer
function Exact:count(text)
  local _, count = encode(self, text)
  return count
end

---@param text string
---@return integer[]
function Exact:encode(text)
  local found, count = encode(self, text)
  local ids = new_table(count, 0)
  for i = 1, count do
    ids[i] = found[i - 1]
  end
  return ids
end

---Ids without a token are left out: models have spare rows that a server may still emit.
---@param ids integer[]
---@param skip_special? boolean
---@return string
function Exact:decode(ids, skip_special)
  if type(ids) ~= "table" then errors.misuse("tokenizer:decode takes a list of ids, not %s", type(ids)) end
  local array = ffi.new("uint32_t[?]", #ids + 1)
  for i = 1, #ids do
    local id = ids[i]
    if type(id) ~= "number" or not (id >= 0 and id < ID_LIMIT) or id % 1 ~= 0 then
      errors.misuse("a token id is a whole number, 0 or more, not %s", tostring(id))
    end
    array[i - 1] = id
  end
  return ffi.string(
    checked(self, C.bl_tokenizer_decode(self.handle, array, #ids, not not skip_special, size_out))
  )
end

local M = {}

---@param json string
---@return ExactTokenizer?
---@return string? why
function M.load(json)
  local why = ffi.new("char[?]", ERROR_BYTES)
  local handle = C.bl_tokenizer_load(json, #json, why, ERROR_BYTES)
  if handle == nil then return nil, ffi.string(why) end
  local special_count = C.bl_tokenizer_framing_count(handle)
  local tokenizer = setmetatable({
    handle = ffi.gc(handle, C.bl_tokenizer_free),
    size = C.bl_tokenizer_size(handle),
    special_count = special_count >= 0 and special_count or nil,
  }, Exact)
  return tokenizer
end

return M
