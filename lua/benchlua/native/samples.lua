-- Sets of samples under one memory budget (src/stats/samples.h).
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("stats/samples")

local M = {}

---@class SampleMoments
---@field count integer
---@field sum number
---@field mean number
---@field std number
---@field min number
---@field max number
---@field exact boolean

---A list of numbers copied once into C memory, so that several consumers can share it.
---@class NumberBuffer
---@field values ffi.cdata*
---@field count integer
---@field capacity integer
local NumberBuffer = {}
NumberBuffer.__index = NumberBuffer

---@param list number[]
---@return number largest 0 for an empty list
function NumberBuffer:fill(list)
  local count = #list
  if count > self.capacity then
    self.values, self.capacity = ffi.new("double[?]", 2 * count), 2 * count
  end
  local values, largest = self.values, 0
  for i = 1, count do
    values[i - 1], largest = list[i], math.max(largest, list[i])
  end
  self.count = count
  return largest
end

---@return NumberBuffer
function M.buffer()
  return setmetatable({ values = ffi.new("double[?]", 256), count = 0, capacity = 256 }, NumberBuffer)
end

---Belongs to its pool: keep the pool for as long as the set is used.
---@class Samples
---@field add fun(self: Samples, value: number)
---@field at_rank fun(self: Samples, rank: integer): number from 0, ascending
local Samples = { add = C.bl_samples_add, at_rank = C.bl_samples_at_rank }

---@param buffer NumberBuffer
function Samples:add_all(buffer)
  C.bl_samples_add_all(self, buffer.values, buffer.count)
end

---@return SampleMoments
function Samples:moments()
  local m = ffi.new("SampleMoments") --[[@as SampleMoments]]
  C.bl_samples_moments(self, m)
  return {
    count = m.count,
    sum = m.sum,
    mean = m.mean,
    std = m.std,
    min = m.min,
    max = m.max,
    exact = m.exact,
  }
end

---@class SamplePool
---@field samples fun(self: SamplePool): Samples
---@field trim fun(self: SamplePool) keeps to the budget; call it after each record
local Pool = { samples = C.bl_samples_new, trim = C.bl_sample_pool_trim }

function Pool:close()
  C.bl_sample_pool_free(ffi.gc(self --[[@as ffi.cdata*]], nil))
end

ffi.metatype("Samples", { __index = Samples })
ffi.metatype("SamplePool", { __index = Pool })

---@param budget_bytes integer
---@return SamplePool
function M.pool(budget_bytes)
  return ffi.gc(C.bl_sample_pool_new(budget_bytes), C.bl_sample_pool_free) --[[@as SamplePool]]
end

return M
