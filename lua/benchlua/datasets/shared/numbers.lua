-- Numbers in a table, however its author's locale marks thousands and decimals.
local M = {}

local OTHER_MARK = { ["."] = ",", [","] = "." }

--- Drops marks that can only group digits: spaces of three widths, and apostrophes.
---@param cell string
---@return string
local function without_spacing(cell)
  return (
    cell
      :gsub("\194\160", " ")
      :gsub("\226\128[\137\175]", " ")
      :gsub("(%d)[ '](%d%d%d)%f[%D]", "%1%2")
      :gsub("(%d)[ '](%d%d%d)", "%1%2")
  )
end

---@param cell string
---@return string? mark of a number such as 1,234, which reads either way
local function doubtful_mark(cell)
  return cell:match("^[1-9]%d?%d?([.,])%d%d%d$")
end

--- The decimal mark that a cell shows the file to have, if it shows any.
---@param cell any
---@param whole boolean the cell is a count, so it has no fraction
---@return string?
function M.decimal_mark_of(cell, whole)
  if type(cell) ~= "string" or not cell:find("^[%d.,]+$") then return nil end
  local doubtful = doubtful_mark(cell)
  if doubtful then return whole and not cell:find("000$") and OTHER_MARK[doubtful] or nil end
  local last = cell:match("([.,])%d*$")
  return last and select(2, cell:gsub("%" .. last, "")) > 1 and OTHER_MARK[last] or last
end

---@param cell any
---@param decimal_mark string? nil if the file does not show it
---@return number? value finite
---@return string? why follows the cell in a message
function M.read(cell, decimal_mark)
  if type(cell) == "number" then return cell end
  if type(cell) ~= "string" then return nil, "is not a number" end
  if cell:find("^%d+$") and #cell < 20 then return tonumber(cell) end
  cell = without_spacing(cell)
  if not decimal_mark and doubtful_mark(cell) then
    return nil, 'may have decimals or thousands; say which with decimal_mark = "." or ","'
  end
  local mark = decimal_mark or M.decimal_mark_of(cell, false) or cell:match("[.,]") or "."
  local group = "%" .. OTHER_MARK[mark]
  local digits, rest = cell:match("^([%d" .. group .. "]*)(.*)$")
  if digits:find(group) then
    local grouped = digits:gsub(group .. "%d%d%d", ""):find("^[1-9]%d?%d?$")
      and not digits:find(group .. "%d%d%d%d")
    if not grouped then return nil, ("is not a number where the decimal mark is `%s`"):format(mark) end
  end
  local plain = digits:gsub(group, "") .. rest:gsub(",", ".")
  local value = plain:find("^[%d.eE+-]+$") and tonumber(plain)
  if not value or math.abs(value) == math.huge then return nil, "is not a number" end
  return value
end

return M
