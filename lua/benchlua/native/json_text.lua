-- Adds JSON's scalars to a buffer. Unlike json.encode, these calls stay in compiled code.
local C = require("benchlua.native.ffi").declare("base/json_text")

local NUMBER_BYTES = 32

local M = {}

---@param buffer string.buffer
---@param value number
function M.put_number(buffer, value)
  buffer:commit(C.bl_json_number(buffer:reserve(NUMBER_BYTES), value))
end

---@param buffer string.buffer
---@param text string
function M.put_string(buffer, text)
  buffer:commit(tonumber(C.bl_json_quote(buffer:reserve(#text * 6 + 2), text, #text)) --[[@as integer]])
end

return M
