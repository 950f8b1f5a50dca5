-- An amount that changes at moments in time, such as the number of running streams, and searches in sorted lists.
local M = {}

---@param sorted number[]
---@param value number
---@return integer count of the members that are at most `value`
function M.rank(sorted, value)
  local low, high = 0, #sorted
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if sorted[middle] <= value then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---@param values number[] sorted in place
---@return number? nil without values
function M.median(values)
  table.sort(values)
  return values[math.ceil(#values / 2)]
end

---@class explain.Series
---@field peak number
---@field package times number[]
---@field package levels number[] from each time on
---@field package areas number[] up to each time
local Series = {}
Series.__index = Series

---@param time number
---@return number
function Series:at(time)
  return self.levels[M.rank(self.times, time)] or 0
end

---@private
---@param time number
---@return number
function Series:area(time)
  local i = M.rank(self.times, time)
  return i == 0 and 0 or self.areas[i] + self.levels[i] * (time - self.times[i])
end

---@param from number
---@param to number
---@return number mean
function Series:mean(from, to)
  return to > from and (self:area(to) - self:area(from)) / (to - from) or self:at(to)
end

---Counts the intervals that are open at each moment.
---@param list fun(add: fun(from: number, to: number, amount: number?)) adds every interval
---@return explain.Series
function M.of(list)
  local changes, times = {}, {}
  local function change(time, amount)
    if not changes[time] then times[#times + 1] = time end
    changes[time] = (changes[time] or 0) + amount
  end
  list(function(from, to, amount)
    change(from, amount or 1)
    change(to, -(amount or 1))
  end)
  table.sort(times)
  local levels, areas, level, area, peak = {}, {}, 0, 0, 0
  for i, time in ipairs(times) do
    area, level = area + level * (time - (times[i - 1] or time)), level + changes[time]
    levels[i], areas[i], peak = level, area, math.max(peak, level)
  end
  return setmetatable({ times = times, levels = levels, areas = areas, peak = peak }, Series)
end

return M
