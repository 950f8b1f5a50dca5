-- A sparse histogram with bins of equal relative width, for charts and the live view. The figures in
-- a summary never come from here: the reducer computes those.
local floor, log, exp = math.floor, math.log, math.exp

---@class report.Histogram
---@field bins table<integer, integer> samples by bin
---@field per_log number bins in one natural-log unit
---@field count integer
---@field min number
---@field max number
local Histogram = {}
Histogram.__index = Histogram

-- Records hold milliseconds to three decimals, so nothing but zero lies below this.
local SMALLEST = 0.001

---@param value number
function Histogram:add(value)
  local bin = floor(log(math.max(value, SMALLEST)) * self.per_log)
  local bins = self.bins
  bins[bin] = (bins[bin] or 0) + 1
  self.count = self.count + 1
  self.min = math.min(self.min, value)
  self.max = math.max(self.max, value)
end

---Adds the samples of a histogram of the same precision.
---@param other report.Histogram
function Histogram:merge(other)
  local bins = self.bins
  for bin, count in pairs(other.bins) do
    bins[bin] = (bins[bin] or 0) + count
  end
  self.count = self.count + other.count
  self.min = math.min(self.min, other.min)
  self.max = math.max(self.max, other.max)
end

---The middle of each used bin in rising order, and its number of samples.
---@return number[] values
---@return integer[] counts
function Histogram:sorted()
  local used = {}
  for bin in pairs(self.bins) do
    used[#used + 1] = bin
  end
  table.sort(used)
  local values, counts = {}, {}
  for i, bin in ipairs(used) do
    values[i] = math.min(math.max(exp((bin + 0.5) / self.per_log), self.min), self.max)
    counts[i] = self.bins[bin]
  end
  return values, counts
end

---Interpolates between ranks, as the summary does. Empty without samples.
---@param fractions number[] rising, each from 0 to 1
---@return number[]
function Histogram:quantiles(fractions)
  if self.count == 0 then return {} end
  local values, counts = self:sorted()
  local result, at, through = {}, 1, counts[1]
  for i, fraction in ipairs(fractions) do
    local rank = fraction * (self.count - 1)
    while through <= floor(rank) do
      at = at + 1
      through = through + counts[at]
    end
    local next_value = floor(rank) + 1 < through and values[at] or values[at + 1] or values[at]
    result[i] = values[at] + (next_value - values[at]) * (rank - floor(rank))
  end
  return result
end

---The share of samples between each edge and the next. A bin that straddles an edge is split.
---@param edges number[] rising; the outer two take in whatever lies beyond them
---@return number[]
function Histogram:shares(edges)
  local values, counts = self:sorted()
  local half, shares, at = exp(0.5 / self.per_log), {}, 1
  for i = 1, #edges - 1 do
    shares[i] = 0
  end
  for i, value in ipairs(values) do
    local low, high, left = value / half, value * half, counts[i] / self.count
    while at < #shares and edges[at + 1] < high do
      local part = edges[at + 1] > low and left * (edges[at + 1] - low) / (high - low) or 0
      shares[at], left, low, at = shares[at] + part, left - part, math.max(low, edges[at + 1]), at + 1
    end
    shares[at] = shares[at] + left
  end
  return shares
end

local histogram = {}

---@param precision number a bin's width as a share of its values, such as 0.02
---@return report.Histogram
function histogram.new(precision)
  local fields = { bins = {}, per_log = 1 / log(1 + precision), count = 0, min = math.huge, max = -math.huge }
  return setmetatable(fields, Histogram)
end

return histogram
