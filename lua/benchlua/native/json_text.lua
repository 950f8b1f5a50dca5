-- Appends JSON strings and numbers to a string.buffer, with no garbage.
local C = require("benchlua.native.ffi").declare("base/json_text")

local json_text = {}

---@param buffer string.buffer
---@param text string
function json_text.put_string(buffer, text)
  buffer:commit(tonumber(C.bl_json_quote((buffer:reserve(#text * 6 + 2)), text, #text)) --[[@as integer]])
end

---@param buffer string.buffer
---@param number number
function json_text.put_number(buffer, number)
  buffer:commit(tonumber(C.bl_json_number((buffer:reserve(32)), number)) --[[@as integer]])
end

return json_text
