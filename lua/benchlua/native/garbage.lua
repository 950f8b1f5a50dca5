-- When the script's garbage is collected during a load.
local system = require("benchlua.native.system")

local M = { LARGE_BYTES = 65536 }

local MANY_REQUESTS_PER_S, ALLOWED_GARBAGE_KB = 2000, 16 * 1024
-- After a collection that large strings brought on, the heap may grow in step with what that cost, by half at most.
-- A heap of a few large strings is quick to collect, and one of many tables is not.
local GROWTH_KB_PER_S, MAX_GROWTH = 2 ^ 21, 0.5
local resting_kb, spent_s = 0, 0

local allowed_kb, watching = 0, false

---Sets when the next collection begins, each time that one has ended.
local function watch_collections()
  getmetatable(newproxy(true)).__gc = function()
    collectgarbage("setpause", 100 + 100 * math.max(1, allowed_kb / collectgarbage("count")))
    watch_collections()
  end
end

---Each collection visits all that is alive, so among many requests a small heap may grow by a fixed amount first.
---Otherwise it only doubles: with few, collecting costs little, and memory would climb for minutes before it levelled off.
---@param requests_per_s number
function M.set_pace(requests_per_s)
  allowed_kb = requests_per_s >= MANY_REQUESTS_PER_S and ALLOWED_GARBAGE_KB or 0
  if allowed_kb == 0 or watching then return end
  watching = true
  watch_collections()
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
