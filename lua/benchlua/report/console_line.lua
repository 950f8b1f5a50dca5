-- A labelled line of the terminal, built from the parts that apply.
local layout = require("benchlua.report.layout")

local M = {}

---@class Line
---@field label string
---@field [integer] string
local Line = {}
Line.__index = Line

---@param label string
---@return Line
function M.new(label)
  return setmetatable({ label = label }, Line)
end

---@param condition any the part is left out if this is nil, false or 0
---@param template string
---@param ... any
---@return Line
function Line:add(condition, template, ...)
  if condition and condition ~= 0 then self[#self + 1] = template:format(...) end
  return self
end

---@param lines Line[]
---@return string
function M.render(lines)
  return layout.lines(lines, function(parts)
    return parts[1] and layout.labelled(parts.label, table.concat(parts, ", "))
  end)
end

return M
