-- Amounts by time in bounded memory (src/stats/timeline.h).
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("stats/timeline")

local M = {}

local MAX_SPAN_STEPS = 1024

---@class Timeline
---@field add fun(self: Timeline, time_s: number, amount: number)
---@field sum fun(self: Timeline, from_s: number, to_s: number): number
---@field peak_per_s fun(self: Timeline): number
local Timeline = { add = C.bl_timeline_add, sum = C.bl_timeline_sum, peak_per_s = C.bl_timeline_peak_per_s }

---Spreads `amount` over a frame at `first_s` and one more after each gap.
---@param first_s number
---@param gaps_ms NumberBuffer
---@param amount number
function Timeline:add_frames(first_s, gaps_ms, amount)
  C.bl_timeline_add_frames(self, first_s, gaps_ms.values, gaps_ms.count, amount)
end

---Spreads `amount` evenly between two times.
---@param from_s number
---@param to_s number
---@param amount number
---@param pieces? number that it came in; default: one for each unit, as tokens do
function Timeline:add_span(from_s, to_s, amount, pieces)
  local steps = math.max(1, math.min(math.ceil(pieces or amount), MAX_SPAN_STEPS))
  for step = 1, steps do
    self:add(from_s + (to_s - from_s) * step / steps, amount / steps)
  end
end

ffi.metatype("Timeline", { __index = Timeline })

---@param max_bins? integer
---@return Timeline
function M.new(max_bins)
  return ffi.gc(C.bl_timeline_new(max_bins or 8192), C.bl_timeline_free) --[[@as Timeline]]
end

return M
