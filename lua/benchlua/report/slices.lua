-- A run's time axis in a bounded number of equal slices. When the run outgrows them, neighbours merge
-- and the width doubles, so a day costs as much memory as a minute.
local floor = math.floor

---@class report.Slices
---@field width_s number
---@field count integer
---@field list table[] what `create` returned, one for each slice from time 0
---@field private create fun(): table
---@field private merge fun(into: table, from: table)
local Slices = {}
Slices.__index = Slices

local MAX_SLICES = 160
local FIRST_WIDTH_S = 1 / 16

---Halves the number of slices.
function Slices:coarsen()
  local merged = {}
  for i = 1, self.count, 2 do
    if self.list[i + 1] then self.merge(self.list[i], self.list[i + 1]) end
    merged[#merged + 1] = self.list[i]
  end
  self.list, self.count, self.width_s = merged, #merged, self.width_s * 2
end

---The slice that holds a time; times before 0 fall in the first. Asking for a later time than any
---before may merge away the slices that were handed out earlier.
---@param time_s number finite
---@return table
function Slices:at(time_s)
  local slice = self.list[floor(time_s / self.width_s) + 1]
  if slice then return slice end
  time_s = math.max(time_s, 0)
  while time_s >= self.width_s * MAX_SLICES do
    self:coarsen()
  end
  local index = floor(time_s / self.width_s) + 1
  for i = self.count + 1, index do
    self.list[i], self.count = self.create(), i
  end
  return self.list[index]
end

local slices = {}

---@param create fun(): table makes an empty slice
---@param merge fun(into: table, from: table)
---@return report.Slices
function slices.new(create, merge)
  return setmetatable(
    { width_s = FIRST_WIDTH_S, count = 0, list = {}, create = create, merge = merge },
    Slices
  )
end

return slices
