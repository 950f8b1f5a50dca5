-- An amount that changes at moments in time, such as the number of running streams, and searches in sorted lists.
local number_lists = require("benchlua.number_lists")

local M = {}

---@type fun(sorted: number[], value: number): integer count of the members that are at most `value`
M.rank = number_lists.rank

---@param values number[] sorted in place
---@return number? nil without values
function M.median(values)
  number_lists.sort(values)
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
---@param list fun(add: fun(from: number, to: number)) adds every interval; one that is reversed takes away
---@return explain.Series
function M.of(list)
  local rises, falls, count = {}, {}, 0
  list(function(from, to)
    count = count + 1
    rises[count], falls[count] = from, to
  end)
  number_lists.sort(rises)
  number_lists.sort(falls)
  rises[count + 1], falls[count + 1] = math.huge, math.huge
  local times, levels, areas, area, peak = {}, {}, {}, 0, 0
  local i, rise, fall = 0, 1, 1
  local time = math.min(rises[1], falls[1])
  while time < math.huge do
    area, i = area + (rise - fall) * (time - (times[i] or time)), i + 1
    while rises[rise] == time do
      rise = rise + 1
    end
    while falls[fall] == time do
      fall = fall + 1
    end
    times[i], levels[i], areas[i], peak = time, rise - fall, area, math.max(peak, rise - fall)
    time = math.min(rises[rise], falls[fall])
  end
  return setmetatable({ times = times, levels = levels, areas = areas, peak = peak }, Series)
end

return M
