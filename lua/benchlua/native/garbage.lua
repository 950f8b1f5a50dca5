-- When the script's garbage is collected during a load.
local system = require("benchlua.native.system")

local M = { LARGE_BYTES = 65536 }

-- The heap is looked at with its garbage, so this lets 16 MB of live data triple every time, and up to 48 MB sometimes.
local SMALL_HEAP_KB, MANY_REQUESTS_PER_S = 48 * 1024, 2000
-- After a collection that large strings brought on, the heap may grow in step with what that cost, by half at most.
-- A heap of a few large strings is quick to collect, and one of many tables is not.
local GROWTH_KB_PER_S, MAX_GROWTH = 2 ^ 21, 0.5
local resting_kb, spent_s = 0, 0

---Among many requests, a small heap may triple between collections, which halves their cost. Otherwise it only
---doubles: with few, collecting costs little, and memory would climb for minutes before it levelled off.
---@param requests_per_s number
function M.set_pace(requests_per_s)
  local triples = requests_per_s >= MANY_REQUESTS_PER_S and collectgarbage("count") < SMALL_HEAP_KB
  collectgarbage("setpause", triples and 300 or 200)
end

---LuaJIT collects a fixed amount for each allocation, however large, so large strings would pile up.
---@param bytes integer of one that is garbage by now
function M.collect_for(bytes)
  if bytes <= M.LARGE_BYTES or collectgarbage("count") < resting_kb then return end
  local began_s = system.now()
  local finished = collectgarbage("step", math.floor(bytes / 2048))
  resting_kb, spent_s = 0, spent_s + system.now() - began_s
  if not finished then return end
  local live_kb = collectgarbage("count")
  resting_kb, spent_s = live_kb + math.min(live_kb * MAX_GROWTH, spent_s * GROWTH_KB_PER_S), 0
end

return M
