-- Keeps the wire supplied with one workload's arrivals, stage by stage, a little ahead of time.
--
-- Planned arrivals wait here as three numbers each. They become requests only while the wire's
-- queue is short, so a backlog of any length costs little memory.
local SESSION_LOOK_AHEAD_S = require("benchlua.workload.task_context").LOOK_AHEAD_S
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local round = require("benchlua.record.round")
local supplies = require("benchlua.workload.supply")
local system = require("benchlua.native.system")

local LOOK_AHEAD_S = supplies.LOOK_AHEAD_S
local MAX_BACKLOG = 1e6
-- Arrivals are made in batches, between which replies are read.
local BATCH, BATCH_S = 64, 0.02
-- The next stage's first requests must be with the wire when it starts.
local STAGE_LEAD_S = 0.05
local POLL_S = 0.004
local LONGEST_STAGGER_S = 10
local DEFAULT_DRAIN_S = 600

---@class Feeder
---@field stages Stage[]
---@field package slots table<Stage, integer?> this shard's
---@field package reply_s number how long the probe's reply took
---@field package workload Workload
---@field package running? boolean the clock has started
---@field package measuring? boolean
---@field package latest_due_s number
---@field package plan Plan
---@field package wire Wire
---@field package position integer
---@field package stage? Stage the one being planned
---@field package limit? integer its slots
---@field package start_s? number its start, once that is known
---@field package queued_before integer jobs of the stages before it
---@field package drawn integer its arrivals so far
---@field package stagger_s number between the first arrivals of a closed loop
---@field package waits_for_gate? boolean all of it is planned, but its end is not known
---@field package end_s? number when arrivals ended
---@field package indexes integer[] these three are a queue, from `first` to `last`
---@field package dues number[]
---@field package stages_of Stage[]
---@field package first integer
---@field package last integer
---@field package spare integer[] indexes that a closed loop had no time for
---@field package supply Supply
local Feeder = {}
Feeder.__index = Feeder

---@package
---@param start_s number
function Feeder:mark_start(start_s)
  local stage, wire, gate = assert(self.stage), self.wire, self.workload.gate
  self.start_s = start_s
  if not (stage.warmup or self.measuring) then
    self.measuring, self.workload.origin_s = true, start_s
  end
  self.workload.run:event({
    type = "stage",
    workload = self.workload.name,
    name = stage.name,
    phase = stage.phase,
    start_s = round.seconds(start_s),
    rate = type(stage.rate) == "number" and stage.rate or nil,
    concurrency = stage.concurrency,
  })
  if not stage.cut_by_time then return end
  wire:command("close", gate, start_s + stage.duration, stage.number)
  -- A warm-up takes up its slots one by one, so that the replies do not all end together.
  for slot = 1, stage.warmup and self.limit - 1 or 0 do
    wire:command("block", gate, start_s + stage.duration * slot / self.limit)
  end
end

---@package
---@param start_s? number nil: it starts when its first arrival gets a slot
---@param now_s number
function Feeder:next_stage(start_s, now_s)
  self.position, self.waits_for_gate = self.position + 1, false
  local stage = not self.plan.stopped and self.stages[self.position] or nil
  self.stage, self.start_s, self.queued_before, self.drawn = stage, nil, self.workload.queued, 0
  if not stage then
    self.end_s = start_s or now_s
    return
  end
  self.limit, self.stagger_s = self.slots[stage], 0
  if stage.warmup and stage.pacing == "slot" and not stage.duration then
    self.stagger_s = math.min(self.reply_s, LONGEST_STAGGER_S) / self.limit
  end
  self.plan:begin(stage, start_s or math.max(now_s, self.latest_due_s))
  if start_s then self:mark_start(start_s) end
end

---@package
---@param stage Stage
---@return boolean planned false at the stage's end
function Feeder:plan_one(stage)
  local index, due_s = self.plan:next()
  if not index then return false end
  due_s = due_s + self.stagger_s * math.min(self.drawn, (self.limit or 1) - 1)
  self.drawn, self.latest_due_s = self.drawn + 1, due_s
  local last = self.last + 1
  self.indexes[last], self.dues[last], self.stages_of[last], self.last = index, due_s, stage, last
  return true
end

---@package
---@return Stage stage
---@return integer index
---@return number due_s
function Feeder:pop()
  local first, left = self.first, self.last - self.first
  local stage, index, due_s = self.stages_of[first], self.indexes[first], self.dues[first]
  self.first = first + 1
  -- The rest moves to the front, so that the lists stay plain arrays.
  if first >= left + BATCH then
    for _, list in ipairs({ self.stages_of, self.indexes, self.dues }) do
      table.move(list, first + 1, self.last, 1)
    end
    self.first, self.last = 1, left
  end
  return stage, index, due_s
end

---@package
---@param now_s number
function Feeder:start_first(now_s)
  local stage, index, due_s = self:pop()
  local items = self.workload.items
  local entry
  if stage.warmup then
    entry = items:borrow("warmup", index)
  else
    if self.spare[1] then
      table.insert(self.spare, index)
      index = table.remove(self.spare, 1)
    end
    entry = items:take(index, due_s - self.workload.origin_s)
  end
  if entry then
    if stage.cut_by_time and not stage.warmup and stage ~= self.stages[#self.stages] then
      entry.reusable = true
    end
    return self.workload:start(stage, index, entry, due_s, self.slots[stage])
  end
  local load = self.workload.load
  if load.requests or load.duration or load.stages then
    log.warn("the dataset was used up after %d items, before the load's end", items.count or index - 1)
  end
  self.indexes, self.dues, self.stages_of, self.first, self.last = {}, {}, {}, 1, 0
  self.stage, self.end_s = nil, math.max(now_s, stage.pacing == "schedule" and due_s or now_s)
end

---@package
---@param stage Stage
---@param now_s number
---@param taken integer
---@return number count of the arrivals that the wire's queue has room for
function Feeder:room(stage, now_s, taken)
  local slots = self.slots[stage] or 0
  return self.supply:wanted(stage, slots, now_s, taken) - self.supply:waiting(slots, taken)
end

---@package
---@param stage Stage
---@param now_s number
---@return number? wake_s nil if it could go on at once
function Feeder:plan_schedule(stage, now_s)
  for _ = 1, BATCH do
    if self.last >= self.first and self.dues[self.last] > now_s + LOOK_AHEAD_S then
      return self.dues[self.last] - LOOK_AHEAD_S + BATCH_S
    elseif self.last - self.first >= MAX_BACKLOG then
      if self.dues[self.first] > now_s - LOOK_AHEAD_S then return now_s + POLL_S end
      local late_stage, index, due_s = self:pop()
      self.workload:give_up(late_stage, index, due_s, now_s)
    elseif not self:plan_one(stage) then
      return self:next_stage(self.plan.end_s, now_s)
    end
  end
end

---A closed loop makes room in the queue when a reply ends, which wakes the script anyway.
---@package
---@param stage Stage
---@return number seconds until a full queue needs another look
function Feeder:rest_s(stage)
  if stage.pacing == "burst" or self.supply:is_large() then return POLL_S end
  return stage.pacing == "slot" and math.huge or BATCH_S
end

---@package
---@param stage Stage
---@param now_s number
---@param taken integer
---@return number? wake_s nil if it could go on at once
function Feeder:plan_closed(stage, now_s, taken)
  if not self.start_s and taken > self.queued_before then self:mark_start(now_s) end
  local end_s = self.start_s and stage.duration and self.start_s + stage.duration
  local following, queued = self.stages[self.position + 1], self.last - self.first + 1
  local switch_s = end_s and end_s - (following and STAGE_LEAD_S or 0) or math.huge
  if now_s >= switch_s then
    -- What is not built yet could get no slot any more.
    while not following and self.last >= self.first and self.stages_of[self.last] == stage do
      self.last = self.last - 1
    end
    return self:next_stage(end_s, now_s)
  end
  local wake_s = math.min(switch_s, now_s + (self.start_s and self:rest_s(stage) or POLL_S))
  if self.waits_for_gate then
    local started = self.start_s or self.drawn == 0
    if queued > 0 or not started then return wake_s end
    if following and following.pacing ~= "schedule" and not stage.duration then
      return self:next_stage(nil, now_s)
    end
    if taken < self.workload.queued then return following and now_s + POLL_S or wake_s end
    return self:next_stage(now_s + (following and STAGE_LEAD_S or 0), now_s)
  end
  local room = self:room(stage, now_s, taken) - queued
  if room < 1 then return wake_s end
  for _ = 1, math.min(room, BATCH) do
    self.waits_for_gate = not self:plan_one(stage)
    if self.waits_for_gate then break end
  end
end

---@package
---@param now_s number
---@param taken integer
---@return number? wake_s nil if it could go on at once
function Feeder:start_batch(now_s, taken)
  local workload, began_s = self.workload, system.now()
  local horizon_s = now_s + (workload.session and SESSION_LOOK_AHEAD_S or LOOK_AHEAD_S)
  local room = self.first <= self.last and self:room(self.stages_of[self.first], now_s, taken)
  for started = 0, BATCH - 1 do
    if self.first > self.last then return math.huge end
    local due_s = self.dues[self.first]
    if due_s > horizon_s and self.stages_of[self.first].pacing == "schedule" then
      return now_s + due_s - horizon_s + BATCH_S
    elseif started >= room then
      return now_s + self:rest_s(self.stages_of[self.first])
    end
    self:start_first(now_s)
    if self.supply:is_large() then
      self.supply:note_build(system.now() - began_s)
      return nil
    end
    -- A slow dataset must not hold back what it has made, nor the replies.
    if self.running and self.wire:now() - now_s > POLL_S then return nil end
  end
end

---Plans and starts one batch.
---@param now_s number
---@return number wake_s when there is more to do
function Feeder:feed(now_s)
  local stage, taken = self.stage, self.wire:taken(self.workload.gate)
  local plan_s = math.huge ---@type number?
  if stage then
    plan_s = (stage.pacing == "schedule" and self.plan_schedule or self.plan_closed)(
      self,
      stage,
      now_s,
      taken
    )
  end
  local start_s = self:start_batch(now_s, taken)
  return math.min(plan_s or now_s, start_s or now_s)
end

---@param now_s number
---@return integer count of arrivals that are due, and wait here
function Feeder:backlog(now_s)
  local low, high = self.first, self.last + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if self.dues[middle] <= now_s and self.stages_of[middle].pacing == "schedule" then
      low = middle + 1
    else
      high = middle
    end
  end
  return low - self.first
end

---@return boolean
function Feeder:has_schedule()
  return self.stages[math.min(self.position, #self.stages)].pacing == "schedule"
end

---@return boolean more arrivals are to come
function Feeder:has_more()
  return self.stage ~= nil or self.first <= self.last
end

---Starts all that is due first. Call it while the clock stands still.
function Feeder:prefill()
  local loop = self.workload.run.client.loop
  repeat
    local wake_s = self:feed(0)
    if loop.failure then error(loop.failure, 0) end
    system.raise_if_interrupted()
  until wake_s > 0
  -- The dataset has outlasted every slot, with nothing else to end or to pace the load.
  if self.stage and self.stage.pacing == "burst" and not self.stage.requests then
    errors.usage("the load has no end, and would go all at once: give it `requests`, `rate` or `concurrency`")
  end
  self.running = true
end

---Keeps an item for the next stage, since its own ended before it got a slot.
---@param index integer
---@param entry ItemEntry
function Feeder:put_back(index, entry)
  self.workload.items:put_back(index, entry)
  table.insert(self.spare, index)
end

---@return number seconds when what is still open has waited long enough
function Feeder:drain_deadline()
  local drain_s = self.workload.load.drain or self.stages[#self.stages].duration and DEFAULT_DRAIN_S
  return self.end_s and drain_s and self.end_s + drain_s or math.huge
end

---Plans no more, and records what was due and still waits here as unsent.
---@param now_s number
function Feeder:abort(now_s)
  self.stage = nil
  while self.first <= self.last do
    local stage, index, due_s = self:pop()
    if stage.pacing == "schedule" and due_s <= now_s then
      self.workload:give_up(stage, index, due_s, now_s)
    end
  end
end

local M = {}

---@param workload Workload
---@param stages Stage[]
---@param slots table<Stage, integer?>
---@param reply_s number
---@return Feeder
function M.new(workload, stages, slots, reply_s)
  local feeder =
    setmetatable({ workload = workload, stages = stages, slots = slots, reply_s = reply_s }, Feeder)
  feeder.plan, feeder.wire, feeder.position, feeder.latest_due_s =
    workload.plan, workload.run.client.loop.wire, 0, 0
  feeder.indexes, feeder.dues, feeder.stages_of, feeder.first, feeder.last = {}, {}, {}, 1, 0
  feeder.spare, feeder.supply = {}, supplies.new(workload, feeder.wire, reply_s)
  feeder:next_stage(0, 0)
  return feeder
end

return M
