-- Records and events hold times to the microsecond. Rounding before anything is counted makes a summary
-- rebuilt from the files equal the first, and lets the sample store pack a time in four bytes.
local floor = math.floor

local M = {}

---@param seconds number
---@return number milliseconds
function M.to_ms(seconds)
  return floor(seconds * 1e6 + 0.5) / 1e3
end

---@param seconds number
---@return number seconds
function M.seconds(seconds)
  return floor(seconds * 1e6 + 0.5) / 1e6
end

return M
