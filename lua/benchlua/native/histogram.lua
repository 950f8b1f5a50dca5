-- Histograms with buckets of nearly equal relative width (src/stats/histogram.h).
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("stats/histogram")

local M = {}

---@class Histogram
---@field add fun(self: Histogram, value: number)
---@field merge fun(self: Histogram, other: Histogram) of the same precision
---@field at_rank fun(self: Histogram, rank: integer): number from 0, ascending
---@field below fun(self: Histogram, value: number): number how many samples
local Histogram = {
  add = C.bl_histogram_add,
  merge = C.bl_histogram_merge,
  at_rank = C.bl_histogram_at_rank,
  below = C.bl_histogram_below,
}

---@param buffer NumberBuffer
---@param from? integer the first to add, from 0
---@param to? integer the first to leave out
function Histogram:add_all(buffer, from, to)
  from = from or 0
  C.bl_histogram_add_all(self, buffer.values + from, (to or buffer.count) - from)
end

---@return integer count
---@return number min
---@return number max
function Histogram:range()
  local range = C.bl_histogram_range(self)
  return range.count, range.min, range.max
end

ffi.metatype("Histogram", { __index = Histogram })

---@param precision number the widest that a bucket may be, as a share of its values
---@return Histogram
function M.new(precision)
  local bits = math.ceil(-math.log(precision, 2))
  return ffi.gc(C.bl_histogram_new(bits), C.bl_histogram_free) --[[@as Histogram]]
end

return M
