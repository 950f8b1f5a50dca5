-- Draws a panel at the foot of a terminal, and redraws it in place. It switches no mode (the cursor stays
-- visible, lines still wrap, each colour ends where it began), so even a killed run leaves a sound terminal.
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local STYLES = { bold = "1", dim = "2", accent = "36", good = "32", warn = "33", bad = "31" }
local CHARACTER = "[^\128-\191][\128-\191]*"

---Cuts text to a number of columns. Box-drawing and block glyphs take one, as does anything that UTF-8
---writes in two bytes or fewer; the rest is counted as two, since a line that wraps would stay behind.
---@param words string valid UTF-8
---@param room integer
---@return string
---@return integer columns
local function fit(words, room)
  local used, bytes = 0, 0
  for character in words:gmatch(CHARACTER) do
    local columns = (#character < 3 or character:find("^\226[\148-\150]")) and 1 or 2
    if used + columns > room then break end
    used, bytes = used + columns, bytes + #character
  end
  return words:sub(1, bytes), used
end

---@class report.Screen
---@field private write fun(bytes: string)
---@field private colour boolean
---@field private unicode boolean
---@field private widths integer[] of the lines now on the screen
local Screen = {}
Screen.__index = Screen

---@private
---@param line report.Line
---@param room integer
---@return string
---@return integer columns
function Screen:render(line, room)
  local pieces, used = {}, 0
  for _, piece in ipairs(line) do
    local words = text.printable(secrets.redact(piece[1])):gsub("[\t\n]", " ")
    if not self.unicode then words = words:gsub("[\194-\244][\128-\191]*", "?") end
    local fitted, columns = fit(words, room - used)
    local style = self.colour and columns > 0 and STYLES[piece[2]]
    pieces[#pieces + 1] = style and ("\27[%sm%s\27[0m"):format(style, fitted) or fitted
    used = used + columns
  end
  return table.concat(pieces), used
end

---The codes that lead back to the panel's first line. In a terminal that has narrowed, the old lines wrapped.
---@private
---@param columns integer
---@return string
function Screen:rewind(columns)
  local rows = 0
  for _, width in ipairs(self.widths) do
    rows = rows + math.max(math.ceil(width / columns), 1)
  end
  self.widths = {}
  return rows > 0 and ("\r\27[%dA"):format(rows) or "\r"
end

---@param panel report.Line[]
---@param columns integer
---@param rows integer
function Screen:draw(panel, columns, rows)
  local parts = { self:rewind(columns) }
  -- Lines are overwritten one by one, as clearing them first would flicker.
  for i = 1, math.min(#panel, rows - 1) do
    local line, width = self:render(panel[i], columns - 1)
    parts[#parts + 1], self.widths[i] = "\27[2K" .. line .. "\n", width
  end
  self.write(table.concat(parts) .. "\27[J")
end

---@param columns integer
function Screen:erase(columns)
  -- Clearing from the top left corner would make tmux save the panel in its history, so line 1 goes apart.
  if #self.widths > 0 then self.write(self:rewind(columns) .. "\27[2K\27[B\27[J\27[A") end
end

local screen = {}

---@param write fun(bytes: string)
---@param colour boolean
---@param unicode boolean
---@return report.Screen
function screen.new(write, colour, unicode)
  return setmetatable({ write = write, colour = colour, unicode = unicode, widths = {} }, Screen)
end

return screen
