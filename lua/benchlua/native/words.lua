-- Random text from a pool of words.
local errors = require("benchlua.util.errors")
local ffi = require("ffi")
local new_table = require("table.new")
local C = require("benchlua.native.ffi").declare("tokenizer/words")

-- Far above any context window, and low enough that a slip of the pen does not exhaust memory.
local MAX_WORDS = 1e8

local size_out, joined = ffi.new("size_t[1]"), require("string.buffer").new()

---@class WordPool
---@field private handle ffi.cdata*
local Pool = {}
Pool.__index = Pool

---@param count any
local function check_count(count)
  if type(count) ~= "number" or not (count >= 0 and count <= MAX_WORDS) or count % 1 ~= 0 then
    errors.misuse("a length in tokens is a whole number from 0 to %d, not %s", MAX_WORDS, tostring(count))
  end
end

---@param count integer
---@param key number
---@return string
function Pool:text(count, key)
  check_count(count)
  local text = C.bl_words_text(self.handle, count, key, size_out)
  return ffi.string(text, size_out[0])
end

--- The texts of several counts and keys with spaces between them, without a string for each.
---@param counts integer[] above 0
---@param keys number[]
---@return string
function Pool:joined(counts, keys)
  joined:reset()
  for i, count in ipairs(counts) do
    check_count(count)
    local text = C.bl_words_text(self.handle, count, keys[i], size_out)
    joined:put(i > 1 and " " or ""):putcdata(text, tonumber(size_out[0]) --[[@as integer]])
  end
  return joined:get()
end

--- For each word of `text(count, key)`, the entry of `values` at that word's place in the pool.
---@generic T
---@param values T[]
---@param count integer
---@param key number
---@return T[]
function Pool:pick(values, count, key)
  check_count(count)
  local positions = C.bl_words_positions(self.handle, count, key)
  local picked = new_table(count, 0)
  for i = 1, count do
    picked[i] = values[positions[i - 1] + 1]
  end
  return picked
end

local M = { check_count = check_count }

---@param list string words with white space between them
---@return WordPool
function M.new(list)
  local handle = C.bl_words_new(list, #list)
  assert(handle ~= nil, "a word pool needs at least one word")
  return setmetatable({ handle = ffi.gc(handle, C.bl_words_free) }, Pool)
end

return M
