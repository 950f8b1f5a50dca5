-- The most intervals open at once (src/stats/overlap.h).
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("stats/overlap")

local M = {}

---@class Overlap
---@field add fun(self: Overlap, start_s: number, end_s: number)
local Overlap = { add = C.bl_overlap_add }

---@return integer
function Overlap:peak()
  return tonumber(C.bl_overlap_peak(self)) --[[@as integer]]
end

ffi.metatype("Overlap", { __index = Overlap })

---@return Overlap
function M.new()
  return ffi.gc(C.bl_overlap_new(), C.bl_overlap_free) --[[@as Overlap]]
end

return M
