-- Arithmetic for figures that may be missing.
local M = {}

---Drops the last digits of a double, which are noise, so that a figure reads back as it was written.
---@param value number?
---@return number?
function M.tidy(value)
  return value and tonumber(("%.12g"):format(value))
end

---Nil, not NaN or infinity, when there is nothing to divide by.
---@param amount number?
---@param total number?
---@return number?
function M.ratio(amount, total)
  if amount and total and total > 0 then return M.tidy(amount / total) end
  return nil
end

return M
