-- When each arrival of a workload is due. Every shard works out the whole plan, and keeps every n-th arrival.
local errors = require("benchlua.util.errors")
local loads = require("benchlua.api.load")
local log = require("benchlua.util.log")
local rng = require("benchlua.api.rng")
local units = require("benchlua.util.units")
local child = require("benchlua.native.rng").child

-- An arrival at a stage's very end belongs to the next, however the sum of the gaps was rounded.
local EDGE_S = 1e-9
local INTEGRATION_STEP_S = 0.01
-- A rate function that stays at 0 for this long has ended.
local LONGEST_SILENCE_S = 86400
-- A schedule that packs this many arrivals into a moment would never reach the end of its `duration`.
local STALL_ARRIVALS, STALL_S = 250000, 0.001

---@class benchlua.ArrivalContext: bl.ArrivalContext
---@field phase string
---@field rng benchlua.Rng
---@field package plan Plan
local ArrivalContext = {}
ArrivalContext.__index = ArrivalContext

---@param index integer
---@return any item nil when the dataset is used up
function ArrivalContext:item(index)
  if getmetatable(self) ~= ArrivalContext then errors.misuse("write ctx:item(...), with a colon") end
  return self.plan:item(index)
end

---@return number seconds between arrivals at the asked rate
function ArrivalContext:mean_gap()
  if not self then errors.misuse("write ctx:mean_gap(), with a colon") end
  return 1 / (self.rate or errors.misuse("this arrival pattern needs a rate: give load.rate, or --rate"))
end

---@class Plan
---@field stage Stage
---@field start_s number the stage's
---@field end_s? number when the next stage starts, once a schedule has ended
---@field origin_s? number the start of the first stage after the warm-up
---@field stopped? boolean the arrival pattern has ended the load
---@field package items Items
---@field package arrivals fun(ctx: benchlua.ArrivalContext): number?
---@field package ctx benchlua.ArrivalContext
---@field package shard { index: integer, count: integer }
---@field package by_slots boolean arrivals are dealt in proportion to the shards' slots
---@field package count integer arrivals so far, of all shards
---@field package made integer in this stage
---@field package offset_s? number of the coming arrival, in the stage
---@field package rounding_s number what the sum of the gaps has lost so far
---@field package pending boolean the gap after the last arrival is not drawn yet
---@field package rate_at? fun(seconds: number): number
---@field package gaps? integer
---@field package span_s? number
---@field package key number
---@field package checked_s number the offset when the schedule was last checked for a stall
local Plan = {}
Plan.__index = Plan

---@package
---@param index integer
---@return any
function Plan:item(index)
  local items = self.items
  if not self.stage.warmup then return (items:peek(index, self.ctx.time) or {}).item end
  local entry = items:borrow("warmup", index)
  return entry and index <= (items.count or index) and entry.item or nil
end

---@package
---@param seconds number
---@return number
function Plan:rate(seconds)
  local outer = errors.blame(self.rate_at)
  local rate = self.rate_at(seconds)
  if type(rate) ~= "number" or not (rate >= 0 and rate < math.huge) then
    errors.misuse("load.rate gave %s at %g s: a rate is a number of 0 or more", tostring(rate), seconds)
  end
  errors.blame(outer)
  return rate
end

---@package
---@param from_s number
---@param work number arrivals that are to be expected
---@return number? seconds by when the rate adds up to them
function Plan:integrate(from_s, work)
  local limit_s, silent_s = self.stage.duration or math.huge, 0
  while from_s < limit_s and silent_s < LONGEST_SILENCE_S do
    local rate = self:rate(from_s + INTEGRATION_STEP_S / 2)
    if rate > 0 and work <= rate * INTEGRATION_STEP_S then
      local nearer = self:rate(from_s + work / rate / 2)
      return from_s + math.min(INTEGRATION_STEP_S, work / (nearer > 0 and nearer or rate))
    end
    from_s, work = from_s + INTEGRATION_STEP_S, work - rate * INTEGRATION_STEP_S
    silent_s = rate > 0 and 0 or silent_s + INTEGRATION_STEP_S
  end
  if not self.stage.duration then
    log.warn("load.rate stays at 0 after %d arrivals, so the load ends there", self.count)
  end
  return self.stage.duration
end

---@package
---@param offset_s number
function Plan:refuse_stall(offset_s)
  if offset_s - self.checked_s < STALL_S and self.stage.duration and not self.stage.requests then
    local message = "%d arrivals in a row are due at %g s, so the load would never reach its `duration`: "
      .. "give load.arrivals gaps above 0, lower load.rate, or give `requests`"
    errors.misuse(message, STALL_ARRIVALS, offset_s)
  end
  self.checked_s = offset_s
end

---Moves on by the gap that follows the last arrival.
---@package
function Plan:advance()
  local ctx, offset_s = self.ctx, self.offset_s --[[@as number]]
  local rate = self.rate_at and self:rate(offset_s) or self.stage.rate --[[@as number?]]
  ctx.index, ctx.rate = self.count, rate == 0 and 1 or rate
  ctx.time = self.start_s + offset_s - (self.origin_s or self.start_s)
  ctx.rng = rng.new(child(self.key, self.made))
  local gaps_left = self.gaps and self.gaps - self.made + 1
  ctx.gaps_left = gaps_left and gaps_left > 0 and gaps_left or nil
  ctx.seconds_left = ctx.gaps_left and math.max(0, self.span_s - offset_s)
  local outer = errors.blame(self.arrivals)
  if self.made % STALL_ARRIVALS == 0 then self:refuse_stall(offset_s) end
  local gap = self.arrivals(ctx) ---@type any
  if type(gap) == "string" then gap = units.seconds(gap) or gap end
  if gap == nil then
    self.end_s, self.offset_s, self.stopped = self.start_s + offset_s, nil, not self.stage.warmup
  elseif type(gap) ~= "number" or not (gap >= 0 and gap < math.huge) then
    errors.misuse(
      "load.arrivals gave %s after arrival %d: give seconds, or nil to stop",
      tostring(gap),
      ctx.index
    )
  elseif self.rate_at then
    self.end_s, self.offset_s = self.start_s + offset_s, self:integrate(offset_s, gap * ctx.rate)
  else
    gap = gap + self.rounding_s
    self.offset_s = offset_s + gap
    self.rounding_s = gap - (self.offset_s - offset_s)
  end
  errors.blame(outer)
end

---@package
---@return number? due_s of the next arrival of any shard
function Plan:next_of_all()
  local stage = self.stage
  local full = self.made == stage.requests
  if stage.pacing ~= "schedule" then return not full and self.start_s or nil end
  if self.pending and self.offset_s then self:advance() end
  self.pending = false
  local offset_s = self.offset_s
  if not offset_s then return nil end
  local late = stage.duration and offset_s > stage.duration - EDGE_S
  if not (full or late) then return self.start_s + offset_s end
  self.end_s = self.start_s + (late and stage.duration or offset_s)
  return nil
end

---Where the slots do not divide evenly, a shard with fewer of them would fall behind with an even share.
---@package
---@return boolean own the last arrival is this shard's
function Plan:owns_last()
  local place, slots = self.count - 1, self.by_slots and self.stage.concurrency
  return (slots and place % slots or place) % self.shard.count == self.shard.index
end

---@return integer? index nil at the stage's end
---@return number due_s
function Plan:next()
  local due_s = self:next_of_all()
  if not due_s then return nil, 0 end
  if self.made > 0 and not (self.stage.warmup or self:owns_last()) then
    self.items:put_back(self.count, nil)
  end
  self.count, self.made, self.pending = self.count + 1, self.made + 1, true
  if self:owns_last() then return self.count, due_s end
  return self:next()
end

---@package
---@param stage Stage
---@return (fun(seconds: number): number)?
function Plan:rate_function(stage)
  local rate = stage.rate
  if type(rate) ~= "table" then return type(rate) == "function" and rate or nil end
  return function(seconds)
    local share = stage.duration and seconds / stage.duration or self.made / stage.requests
    return rate.from + (rate.to - rate.from) * math.min(share, 1)
  end
end

---@param stage Stage
---@return integer? gaps that a stage at a fixed rate has, if it has an end
---@return number? seconds that they add up to
local function extent_of(stage)
  local rate, requests = stage.rate, stage.requests
  if type(rate) ~= "number" or rate == 0 then return nil end
  local in_duration = stage.duration and math.floor(rate * stage.duration + 0.5)
  if in_duration and in_duration <= (requests or math.huge) then return in_duration, stage.duration end
  return requests and requests - 1, requests and (requests - 1) / rate
end

---@param stage Stage
---@param start_s number
function Plan:begin(stage, start_s)
  local last, shards = self.stage, self.shard.count
  -- A pattern with times of its own, such as a trace, runs on through the stages.
  local runs_on = last and not last.warmup and last.pacing == "schedule" and not (last.rate or stage.rate)
  local carried_s = runs_on and self.offset_s and math.max(0, self.start_s + self.offset_s - start_s)
  if last and last.warmup then
    self.count = 0
  elseif last and last.cut_by_time then
    self.count = math.ceil(self.count / shards) * shards -- each shard got as far as its server let it
  end
  self.stage, self.start_s, self.end_s, self.rate_at = stage, start_s, nil, self:rate_function(stage)
  self.origin_s = self.origin_s or not stage.warmup and start_s or nil
  self.made, self.pending, self.rounding_s = 0, false, 0
  self.gaps, self.span_s = extent_of(stage)
  self.offset_s = stage.rate == 0 and stage.duration or carried_s or 0
  self.checked_s = self.offset_s
  self.ctx.phase, self.ctx.requests = stage.item_phase, stage.requests
  self.key =
    rng.key(self.ctx.seed, self.ctx.workload, "arrivals", stage.warmup and "warmup" or stage.name or "")
end

local M = {}

---@param workload DeclaredWorkload
---@param items Items
---@param seed integer
---@param shard? { index: integer, count: integer }
---@return Plan
function M.new(workload, items, seed, shard)
  local plan = setmetatable({ items = items, shard = shard or { index = 0, count = 1 }, count = 0 }, Plan)
  plan.by_slots = shard ~= nil and not loads.counts_diverge(workload.stages)
  plan.arrivals = workload.load.arrivals or require("benchlua.arrivals.poisson")()
  plan.ctx = setmetatable({ plan = plan, workload = workload.name, seed = seed }, ArrivalContext)
  return plan
end

return M
