-- A JSON text's outline and its values (src/frame/outline.h).
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("frame/outline")

local last = ffi.new("BlOutline") --[[@as any]]
local values, strings, text = last.values, ffi.cast("char *", last.strings), last.text

local outline = {}

---@param json string
---@return string? outline with a # for each string or number; nil where the full parser is needed
---@return integer count of those
function outline.of(json)
  if not C.bl_outline(last, json, #json) then return nil, 0 end
  return ffi.string(text, last.size), last.count
end

---@param number integer from 1
---@return string|number value of the text that `of` saw last
function outline.value(number)
  local value = values[number - 1]
  return value.size < 0 and value.number or ffi.string(strings + value.start, value.size)
end

return outline
