-- Figures as people read them. A missing figure is a dash, never a zero.
local text = require("benchlua.util.text")

local M = {}

---Three or more significant digits, and no exponent in the range of ordinary figures.
---@param value number?
---@return string
function M.number(value)
  if not value then return "-" end
  local size = math.abs(value)
  if size == math.huge then return "unbounded" end
  if size >= 1e15 or (size > 0 and size < 1e-4) then return ("%.3g"):format(value) end
  if size >= 999.95 then return (value < 0 and "-" or "") .. text.thousands(math.floor(size + 0.5)) end
  if size == 0 then return "0" end
  if size < 0.1 then return ("%.3g"):format(value) end
  return (size >= 9.995 and "%.1f" or size >= 1 and "%.2f" or "%.3f"):format(value)
end

---Like `number`, but a whole number has no decimals.
---@param value number?
---@return string
function M.count(value)
  if value and value % 1 == 0 and math.abs(value) < 1000 then return ("%d"):format(value) end
  return M.number(value)
end

---@param count number
---@param noun string one that takes an "s"
---@return string
function M.plural(count, noun)
  return ("%s %s%s"):format(M.count(count), noun, count == 1 and "" or "s")
end

---Only none and all are shown as 0% and 100%.
---@param share number? from 0 to 1
---@return string
function M.share(share)
  if not share then return "-" end
  if share > 0 and share < 0.0001 then return "<0.01%" end
  if share > 0.9995 and share < 1 then return ">99.9%" end
  return (share < 0.01 and "%.2f" or "%.1f"):format(share * 100):gsub("%.?0+$", "") .. "%"
end

---@param change number? a ratio less one
---@return string
function M.change(change)
  if not change or math.abs(change) == math.huge then return M.number(change) end
  return (math.abs(change) >= 9.995 and "%+.0f%%" or "%+.1f%%"):format(change * 100)
end

---@param value number?
---@param unit string a figure's unit
---@return string
function M.figure(value, unit)
  if not value or math.abs(value) == math.huge then return M.number(value) end
  if unit == "share" then return M.share(value) end
  if unit == "/s" then return M.number(value) .. "/s" end
  if unit == "ms" or unit == "s" or unit == "tokens/s" then return M.number(value) .. " " .. unit end
  return M.count(value) .. (unit == "" and "" or " " .. unit)
end

return M
