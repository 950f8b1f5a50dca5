-- Keeps the wire supplied with one workload's arrivals, stage by stage, a little ahead of time.
--
-- Planned arrivals wait here as three numbers each. They become requests only while the wire's
-- queue is short, so a backlog of any length costs little memory.
local SESSION_LOOK_AHEAD_S = require("benchlua.workload.task_context").LOOK_AHEAD_S
local log = require("benchlua.util.log")
local to_micros = require("benchlua.client.exchange").to_micros

local LOOK_AHEAD_S = 1
local QUEUE_BYTES, MIN_QUEUE, MAX_QUEUE = 16 * 2 ^ 20, 32, 4096
local MAX_BACKLOG = 1e6
-- Arrivals are made in batches, between which replies are read.
local BATCH, BATCH_S = 64, 0.02
-- The next stage's first requests must be with the wire when it starts.
local STAGE_LEAD_S = 0.05
local POLL_S = 0.004
local LONGEST_STAGGER_S = 10
local DEFAULT_DRAIN_S = 600

---@class FeederSettings
---@field stages Stage[]
---@field slots table<Stage, integer?> this shard's
---@field reply_s number how long the probe took
---@field event fun(event: table)

---@class Feeder: FeederSettings
---@field launcher Launcher
---@field running? boolean the clock has started
---@field aborted? boolean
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
---@field package pace { at_s: number, taken: integer, per_s: number }
local Feeder = {}
Feeder.__index = Feeder

---@package
---@param start_s number
function Feeder:mark_start(start_s)
  local stage, wire, gate = assert(self.stage), self.wire, self.launcher.sender.gate
  self.start_s = start_s
  if not (stage.rehearsal or self.measuring) then
    self.measuring, self.launcher.origin_s = true, start_s
  end
  self.event({
    type = "stage",
    workload = self.launcher.sender.workload.name,
    name = stage.name,
    phase = stage.phase,
    start_s = to_micros(start_s),
    rate = type(stage.rate) == "number" and stage.rate or nil,
    concurrency = stage.concurrency,
  })
  if stage.scheduled or not stage.duration then return end
  wire:command("close", gate, start_s + stage.duration, stage.number)
  for slot = 1, stage.rehearsal and self.limit - 1 or 0 do
    wire:command("block", gate, start_s + stage.duration * slot / self.limit)
  end
end

---@package
---@param start_s? number nil: it starts when its first arrival gets a slot
---@param now_s number
function Feeder:next_stage(start_s, now_s)
  self.position, self.waits_for_gate = self.position + 1, false
  local stage = not self.plan.stopped and self.stages[self.position] or nil
  self.stage, self.start_s, self.queued_before, self.drawn = stage, nil, self.launcher.queued, 0
  if not stage then
    self.end_s = start_s or now_s
    return
  end
  self.limit, self.stagger_s = self.slots[stage], 0
  if stage.rehearsal and stage.concurrency and not (stage.scheduled or stage.duration) then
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
  local first = self.first
  local stage, index, due_s = self.stages_of[first], self.indexes[first], self.dues[first]
  self.stages_of[first], self.indexes[first], self.dues[first], self.first = nil, nil, nil, first + 1
  if first == self.last then
    self.first, self.last = 1, 0
  end
  return stage, index, due_s
end

---@package
---@param now_s number
function Feeder:launch_first(now_s)
  local stage, index, due_s = self:pop()
  local items = self.launcher.sender.items
  local entry
  if stage.rehearsal then
    entry = items:rehearse("warmup", index)
  else
    if self.spare[1] then
      table.insert(self.spare, index)
      index = table.remove(self.spare, 1)
    end
    entry = items:take(index, due_s - self.launcher.origin_s)
  end
  if entry then
    local may_be_cut = stage.duration and not (stage.scheduled or stage.rehearsal)
    if may_be_cut and self.stages[self.position + 1] then entry.reusable = true end
    return self.launcher:launch(stage, index, entry, due_s, self.slots[stage])
  end
  local load = self.launcher.sender.workload.load
  if load.requests or load.duration or load.stages then
    log.warn("the dataset was used up after %d items, before the load's end", items.count or index - 1)
  end
  self.indexes, self.dues, self.stages_of, self.first, self.last = {}, {}, {}, 1, 0
  self.stage, self.end_s = nil, math.max(now_s, stage.scheduled and due_s or now_s)
end

---How many arrivals should be waiting on the wire: a second's worth, and one for each slot.
---@package
---@param stage Stage
---@param now_s number
---@param taken integer
---@return integer
function Feeder:queue_wanted(stage, now_s, taken)
  local pace, most = self.pace, math.min(QUEUE_BYTES / self.launcher.body_bytes, MAX_QUEUE)
  if now_s - pace.at_s >= POLL_S then
    local per_s = (taken - pace.taken) / (now_s - pace.at_s)
    local fading = math.min(1, (now_s - pace.at_s) / LOOK_AHEAD_S)
    -- Filling the slots at the start says nothing of how fast they free up.
    if pace.taken >= (self.limit or 0) then pace.per_s = pace.per_s + (per_s - pace.per_s) * fading end
    pace.at_s, pace.taken = now_s, taken
  end
  local slots = self.slots[stage] or 0
  local wanted = stage.scheduled and most
    or math.min(most, math.max(pace.per_s * LOOK_AHEAD_S, 4 * MIN_QUEUE))
  return math.max(wanted, MIN_QUEUE, slots + math.max(0, stage.concurrency and slots - taken or 0))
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
      self.launcher:give_up(late_stage, index, due_s, now_s)
    elseif not self:plan_one(stage) then
      return self:next_stage(self.plan.end_s, now_s)
    end
  end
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
  if end_s and now_s >= end_s - (following and STAGE_LEAD_S or 0) then
    return self:next_stage(end_s, now_s)
  end
  if self.waits_for_gate then
    local started = self.start_s or self.drawn == 0
    if queued > 0 or not started then return now_s + POLL_S end
    if following and not following.scheduled and not stage.duration then
      return self:next_stage(nil, now_s)
    end
    if taken < self.launcher.queued then return now_s + POLL_S end
    return self:next_stage(now_s + (following and STAGE_LEAD_S or 0), now_s)
  end
  local room = self:queue_wanted(stage, now_s, taken) - (self.launcher.queued - taken) - queued
  if room < 1 then return now_s + (end_s and self.start_s and BATCH_S or POLL_S) end
  for _ = 1, math.min(room, BATCH) do
    self.waits_for_gate = not self:plan_one(stage)
    if self.waits_for_gate then break end
  end
end

---@package
---@param now_s number
---@param taken integer
---@return number? wake_s nil if it could go on at once
function Feeder:launch_batch(now_s, taken)
  local launcher = self.launcher
  local horizon_s = now_s + (launcher.uses_sessions and SESSION_LOOK_AHEAD_S or LOOK_AHEAD_S)
  local wanted = self.first <= self.last and self:queue_wanted(self.stages_of[self.first], now_s, taken)
  for _ = 1, BATCH do
    if self.first > self.last then return math.huge end
    local due_s = self.dues[self.first]
    if due_s > horizon_s and self.stages_of[self.first].scheduled then
      return now_s + due_s - horizon_s + BATCH_S
    elseif launcher.queued - taken >= wanted then
      return now_s + BATCH_S
    end
    self:launch_first(now_s)
    -- A slow dataset must not hold back what it has made, nor the replies.
    if self.running and self.wire:now() - now_s > POLL_S then return nil end
  end
end

---Plans and launches one batch.
---@param now_s number
---@return number wake_s when there is more to do
function Feeder:feed(now_s)
  local stage, taken = self.stage, self.wire:taken(self.launcher.sender.gate)
  local plan_s = math.huge ---@type number?
  if stage then
    plan_s = (stage.scheduled and self.plan_schedule or self.plan_closed)(self, stage, now_s, taken)
  end
  local launch_s = self:launch_batch(now_s, taken)
  return math.min(plan_s or now_s, launch_s or now_s)
end

---@param now_s number
---@return integer count of arrivals that are due, and wait here
function Feeder:backlog(now_s)
  local low, high = self.first, self.last + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if self.dues[middle] <= now_s and self.stages_of[middle].scheduled then
      low = middle + 1
    else
      high = middle
    end
  end
  return low - self.first
end

---@return boolean
function Feeder:has_schedule()
  return self.stages[math.min(self.position, #self.stages)].scheduled
end

---Whether its dataset has outlasted every slot, with nothing else to end or to pace it.
---@return boolean
function Feeder:is_endless_burst()
  local stage = self.stage
  return stage ~= nil and not (stage.scheduled or stage.concurrency or stage.requests)
end

---@return boolean
function Feeder:is_done()
  return not self.stage and self.first > self.last and self.launcher.open == 0
end

---@return number seconds when what is still open has waited long enough
function Feeder:drain_deadline()
  local drain_s = self.launcher.sender.workload.load.drain
    or self.stages[#self.stages].duration and DEFAULT_DRAIN_S
  return self.end_s and drain_s and self.end_s + drain_s or math.huge
end

---@param stop { at_s: number, timed_out: boolean }
function Feeder:abort(stop)
  self.stage, self.aborted = nil, true
  self.launcher:abort()
  while self.first <= self.last do
    local stage, index, due_s = self:pop()
    if stage.scheduled and due_s <= stop.at_s then self.launcher:give_up(stage, index, due_s, stop.at_s) end
  end
end

local M = {}

---@param launcher Launcher
---@param plan Plan
---@param wire Wire
---@param settings FeederSettings
---@return Feeder
function M.new(launcher, plan, wire, settings)
  local feeder = setmetatable(settings, Feeder) --[[@as Feeder]]
  feeder.launcher, feeder.plan, feeder.wire, feeder.position, feeder.latest_due_s = launcher, plan, wire, 0, 0
  feeder.indexes, feeder.dues, feeder.stages_of, feeder.first, feeder.last = {}, {}, {}, 1, 0
  feeder.spare, feeder.pace = {}, { at_s = 0, taken = 0, per_s = 0 }
  function launcher.on_dropped(index, entry)
    launcher.sender.items:put_back(index, entry)
    table.insert(feeder.spare, index)
  end
  feeder:next_stage(0, 0)
  return feeder
end

return M
