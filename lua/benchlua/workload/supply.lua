-- How many of a workload's arrivals should be built ahead and wait on the wire: a second's worth, and one
-- for each slot. Where those would take more than QUEUE_BYTES, only as many as the slots could not wait for.
local LARGE_BYTES = require("benchlua.native.garbage").LARGE_BYTES

local QUEUE_BYTES, MIN_QUEUE, USUAL_QUEUE, MAX_QUEUE = 32 * 2 ^ 20, 4, 128, 4096
local LOOK_AHEAD_S, PACE_STEP_S = 1, 0.004
-- If all slots free up at once, they may on average wait for their requests for this share of a reply's time.
local REFILL_SHARE = 0.025
-- About this share of them can be built in the time that the wire takes to write the others.
local OVERLAP_SHARE = 1 / 3

---@class Supply
---@field package workload Workload
---@field package wire Wire
---@field package reply_s number how long the probe's reply took
---@field package build_s? number how long a large request takes to make
---@field package pace { at_s: number, taken: integer, per_s: number } at which the wire takes them
local Supply = {}
Supply.__index = Supply

---@return boolean large a batch of such requests could overrun QUEUE_BYTES
function Supply:is_large()
  return self.workload.body_bytes > LARGE_BYTES
end

---A running mean, in which a pause of the whole process counts for little.
---@param took_s number to make one large request
function Supply:note_build(took_s)
  local mean_s = self.build_s or took_s
  self.build_s = mean_s + (math.min(took_s, 2 * mean_s) - mean_s) / 8
end

---@package
---@param slots integer
---@param now_s number
---@param taken integer
---@return number per_s
function Supply:measure_pace(slots, now_s, taken)
  local pace = self.pace
  if now_s - pace.at_s >= PACE_STEP_S then
    local per_s = (taken - pace.taken) / (now_s - pace.at_s)
    local fading = math.min(1, (now_s - pace.at_s) / LOOK_AHEAD_S)
    -- Filling the slots at the start says nothing of how fast they free up.
    if pace.taken >= slots then pace.per_s = pace.per_s + (per_s - pace.per_s) * fading end
    pace.at_s, pace.taken = now_s, taken
  end
  return pace.per_s
end

---@param stage Stage
---@param slots integer 0 if it has none
---@param now_s number
---@param taken integer how many have left the wire's queue
---@return number
function Supply:wanted(stage, slots, now_s, taken)
  local workload, per_s = self.workload, self:measure_pace(slots, now_s, taken)
  local by_time = stage.pacing == "schedule" and MAX_QUEUE or math.max(per_s * LOOK_AHEAD_S, USUAL_QUEUE)
  local by_slots = slots + math.max(0, stage.concurrency and slots - taken or 0)
  local wanted, fit = math.max(math.min(by_time, MAX_QUEUE), by_slots), QUEUE_BYTES / workload.body_bytes
  if wanted <= fit then return wanted end
  -- Making n requests one after another keeps their slots waiting for n * n / 2 * build_s in all.
  local built_in_time = math.sqrt(2 * REFILL_SHARE * self.reply_s * slots / (self.build_s or math.huge))
  built_in_time = math.max(built_in_time, OVERLAP_SHARE * slots)
  local leaving = self.wire:body_bytes(workload.gate) / workload.body_bytes - (workload.queued - taken)
  return math.max(math.floor(fit), MIN_QUEUE, slots - math.floor(built_in_time + math.max(leaving, 0)))
end

---Replies that have ended, but lie unread, count too: a script that is behind must not make itself more work.
---@param slots integer 0 if there are none
---@param taken integer
---@return integer count of the arrivals that wait on the wire
function Supply:waiting(slots, taken)
  local workload = self.workload
  return math.max(workload.queued - taken, slots > 0 and workload.open - slots or 0)
end

local M = { LOOK_AHEAD_S = LOOK_AHEAD_S }

---@param workload Workload
---@param wire Wire
---@param reply_s number 0 if it is not known
---@return Supply
function M.new(workload, wire, reply_s)
  local pace = { at_s = 0, taken = 0, per_s = 0 }
  return setmetatable({ workload = workload, wire = wire, reply_s = reply_s, pace = pace }, Supply)
end

return M
