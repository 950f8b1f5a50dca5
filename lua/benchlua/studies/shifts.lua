-- Finds where a series of values moved to a new level and stayed there.
--
-- The series is cut where that explains the most, a few times over. Then the weakest cut is undone, until all that
-- are left are larger than the tolerance, and too large for the scatter within the levels.
local statistics = require("benchlua.metrics.statistics")

local M = {}

M.LEAST_VALUES = 4
local MAX_CUTS = 6

---@class Level
---@field first integer
---@field last integer
---@field mean number
---@field squares number of its values' distances from the mean

---@param values number[]
---@param first integer
---@param last integer
---@return Level
local function level(values, first, last)
  local mean, variance = statistics.moments({ unpack(values, first, last) })
  return { first = first, last = last, mean = mean, squares = variance * (last - first) }
end

---@param a Level
---@param b Level the next
---@return number the squares that keeping them apart explains
local function gain(a, b)
  return (b.mean - a.mean) ^ 2 / (1 / (a.last - a.first + 1) + 1 / (b.last - b.first + 1))
end

---@param values number[]
---@param levels Level[] gains one
local function cut(values, levels)
  local best = { gain = -1 }
  for i, whole in ipairs(levels) do
    for at = whole.first, whole.last - 1 do
      local a, b = level(values, whole.first, at), level(values, at + 1, whole.last)
      if gain(a, b) > best.gain then best = { a, b, gain = gain(a, b), place = i } end
    end
  end
  levels[best.place] = best[1]
  table.insert(levels, best.place + 1, best[2])
end

---@param values number[]
---@param levels Level[]
---@param is_small fun(before: number, after: number): boolean
---@param alpha number
---@return integer? the level after the weakest cut, if any cut does not hold
local function weakest(values, levels, is_small, alpha)
  local squares, place, holds = 0, nil, true
  for i, each in ipairs(levels) do
    squares = squares + each.squares
    if i > 1 and (not place or gain(levels[i - 1], each) < gain(levels[place - 1], levels[place])) then
      place = i
    end
  end
  -- Each cut was chosen to fit, which costs a degree of freedom beside its level's.
  local freedom = math.max(#values - 2 * #levels + 2, 1)
  for i = 2, #levels do
    if is_small(levels[i - 1].mean, levels[i].mean) then return i end
    local t = math.sqrt(gain(levels[i - 1], levels[i]) / math.max(squares / freedom, 1e-18))
    holds = holds and statistics.t_tails(t, freedom) < alpha / (#values - 1) ^ math.min(#levels - 1, 2)
  end
  return not holds and place or nil
end

---@class Shift
---@field at integer the first value of the new level
---@field before number the mean of each level
---@field after number
---@field since integer values at the new level

---@param values number[]
---@param is_small fun(before: number, after: number): boolean whether a change is within the tolerance
---@param alpha number the chance of a false alarm
---@return Shift[] a lone value between others, or at the start, is no shift
function M.find(values, is_small, alpha)
  if #values < M.LEAST_VALUES then return {} end
  local levels, shifts = { level(values, 1, #values) }, {}
  for _ = 1, math.min(MAX_CUTS, math.floor(#values / 3)) do
    cut(values, levels)
  end
  local place = weakest(values, levels, is_small, alpha)
  while place do
    levels[place - 1] = level(values, levels[place - 1].first, table.remove(levels, place).last)
    place = weakest(values, levels, is_small, alpha)
  end
  for i = 1, #levels - 1 do
    local lone = levels[i].first
    if lone == levels[i].last then
      local others = { unpack(values) }
      table.remove(others, lone)
      shifts = M.find(others, is_small, alpha)
      for _, shift in ipairs(shifts) do
        shift.at = shift.at + (shift.at >= lone and 1 or 0)
      end
      return shifts
    end
    local new = levels[i + 1]
    shifts[i] =
      { at = new.first, before = levels[i].mean, after = new.mean, since = new.last - new.first + 1 }
  end
  return shifts
end

return M
