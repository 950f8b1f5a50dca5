-- Finds the highest value that passes a trial, taking it that lower values pass and higher ones fail.
local M = {}

---@class Range
---@field low number
---@field high number
---@field whole boolean only whole numbers are tried
---@field precision number the gap to leave between the best value and a failing one, as a share

---The geometric middle, since precision is relative, with no more digits than that precision needs.
---@param range Range
---@param passed number
---@param failed number
---@return number? nil when the two are close enough
local function middle_of(range, passed, failed)
  if failed <= passed * (1 + range.precision) or range.whole and failed - passed <= 1 then return nil end
  if range.whole then
    local middle = math.floor(math.sqrt(math.max(passed, 1) * failed) + 0.5)
    return math.max(passed + 1, math.min(failed - 1, middle))
  end
  local digits = math.max(3, math.ceil(-math.log10(range.precision / 4)) + 1)
  return tonumber(("%." .. digits .. "g"):format(math.sqrt(passed * failed)))
end

---HIGH is tried only once everything near it has passed: far beyond capacity a run drains slowly.
---@param range Range
---@param passes fun(value: number, confirming: boolean): boolean
---@return number? best nil if LOW fails
---@return number? limit the lowest value that failed; nil if HIGH passes
function M.highest(range, passes)
  if not passes(range.low, false) then return nil, range.low end
  local passed, limit = { range.low }, nil
  while #passed > 0 do
    local best = passed[#passed]
    local value = middle_of(range, best, limit or range.high)
      or (not limit and best < range.high and range.high)
    if not value then
      if passes(best, true) then return best, limit end
      limit = table.remove(passed)
    elseif passes(value, false) then
      passed[#passed + 1] = value
    else
      limit = value
    end
  end
  return nil, limit
end

return M
