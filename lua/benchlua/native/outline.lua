-- A JSON text's outline and its values (src/frame/outline.h).
local ffi = require("ffi")
local json = require("benchlua.util.json")
local new_table = require("table.new")
local C = require("benchlua.native.ffi").declare("frame/outline")

local outliner = ffi.new("BlOutliner") --[[@as any]]
local values, strings = outliner.values, ffi.cast("char *", outliner.strings)

local numbers, room = ffi.new("double[1]"), 0

local outline, texts = {}, {}

---@param source string|ffi.cdata* followed by a NUL; bytes need their `size`
---@param size? integer to stop before a member of the outermost object
---@return string? outline with a # for each string or number; nil where the full parser is needed
---@return integer count of those
function outline.of(source, size)
  if not C.bl_outline(outliner, source, size or #source) then return nil, 0 end
  local place = outliner.current
  local current = outliner.recent[place]
  if outliner.is_new then texts[place] = ffi.string(current.text, current.size) end
  return texts[place], current.count
end

---@param number integer from 1
---@return string|number value of the text that `of` saw last
function outline.value(number)
  local value = values[number - 1]
  return value.size < 0 and value.number or ffi.string(strings + value.start, value.size)
end

---@param source string
---@param from integer how many bytes come before the first number
---@param ending string all that follows the last
---@return number[]? list nil where the full parser is needed
function outline.numbers(source, from, ending)
  if #source > room then
    numbers, room = ffi.new("double[?]", #source), 2 * #source
  end
  local count = C.bl_outline_numbers(source, from, ending, numbers)
  if count < 0 then return nil end
  local list = new_table(count, 0)
  for i = 1, count do
    list[i] = numbers[i - 1]
  end
  return list
end

---@param shape string an outline
---@param count integer of its values
---@return table? tree with each value's number in its place; nil if the outline is not plain JSON
function outline.numbered_tree(shape, count)
  local number = 0
  local tree = json.decode((shape:gsub("#", function()
    number = number + 1
    return (" %d "):format(number)
  end)))
  -- A key may hold a #; and NaN reads as a number that is none of ours.
  local bare = shape:gsub('%b""', "")
  local unusual = number ~= count or bare:find("[^%p%sa-z]") or bare:find("[in][na][fn]")
  return type(tree) == "table" and not unusual and tree or nil
end

return outline
