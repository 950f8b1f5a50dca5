-- Plain-text paragraphs and tables for 80 columns. Every cell and paragraph is made printable here.
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local M = { WIDTH = 80 }

---Terminal columns: East Asian scripts and emoji take two.
---@param line string valid UTF-8
---@return integer
local function width_of(line)
  local _, characters = line:gsub("[^\128-\191]", "")
  local _, wide = line:gsub("[\227-\237\240]", "")
  return characters + wide
end

---@param value string
---@param width integer
---@return string
function M.fit(value, width)
  local line = text.printable(value)
  if width_of(line) <= width then return line end
  local used, bytes = 0, 0
  for character in line:gmatch("[^\128-\191][\128-\191]*") do
    used = used + width_of(character)
    if used > width - 3 then break end
    bytes = bytes + #character
  end
  return line:sub(1, bytes) .. "..."
end

---Wraps `body` to the right of `label`. A word that is too long, such as a path, is left whole.
---@param label string printed as it is, padding included
---@param body string
---@return string
function M.paragraph(label, body)
  local room, lines, line = M.WIDTH - width_of(label), {}, nil
  for word in text.printable(body):gmatch("%S+") do
    if line and width_of(line) + 1 + width_of(word) > room then
      lines[#lines + 1], line = line, nil
    end
    line = line and line .. " " .. word or word
  end
  lines[#lines + 1] = line
  return label .. table.concat(lines, "\n" .. (" "):rep(width_of(label)))
end

---@param label string of up to 11 columns
---@param body string
---@return string
function M.labelled(label, body)
  return M.paragraph(("%-12s"):format(label), body)
end

---@generic T
---@param items? T[]
---@param show fun(item: T): any nil or false for no line
---@return string
function M.lines(items, show)
  return table.concat(lists.map(items, show), "\n")
end

---A labelled line, built from the parts that apply.
---@class Line
---@field label string
---@field [integer] string
local Line = {}
Line.__index = Line

---@param label string
---@return Line
function M.line(label)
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
  return M.lines(lines, function(parts)
    return parts[1] and M.labelled(parts.label, table.concat(parts, ", "))
  end)
end

---@param rows string[][] the heading first
---@param left? table<integer, boolean> columns that are aligned left; by default the first
---@return string
function M.table(rows, left)
  left = left or { true }
  local cells, widths, lines = {}, {}, {}
  for r, row in ipairs(rows) do
    cells[r] = {}
    for c, cell in ipairs(row) do
      cells[r][c] = text.printable(cell)
      widths[c] = math.max(widths[c] or 0, width_of(cells[r][c]))
    end
  end
  local spare = M.WIDTH
  for _, width in ipairs(widths) do
    spare = spare - width
  end
  local gap = (" "):rep(math.max(1, math.min(3, math.floor(spare / math.max(1, #widths - 1)))))
  for r, row in ipairs(cells) do
    for c, cell in ipairs(row) do
      local padding = (" "):rep(widths[c] - width_of(cell))
      row[c] = left[c] and cell .. padding or padding .. cell
    end
    lines[r] = table.concat(row, gap):gsub("%s+$", "")
  end
  return table.concat(lines, "\n")
end

---Joins the blocks that are not empty, with a blank line between them.
---@param blocks string[]
---@return string
function M.page(blocks)
  return table.concat(lists.without(blocks, ""), "\n\n") .. "\n"
end

return M
