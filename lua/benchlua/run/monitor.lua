-- The client's watch on itself during the load: progress for the observers, and evidence for the verdict.
local garbage = require("benchlua.native.garbage")
local round = require("benchlua.record.round")
local system = require("benchlua.native.system")

local to_ms = round.to_ms

-- A tick may come early, so that it shares a wake-up with the wire's events.
local TICK_S, EARLY_TICK_S, REPORT_S = 0.25, 0.18, 1
-- Under a light load, waking is most of the script's cost. While nothing follows the run, it wakes only to
-- report, and does that often enough to have each record on disk within a second.
local UNFOLLOWED_REPORT_S = 0.55
local HARMLESS_PAUSE_S = 0.01

---@class Monitor
---@field next_s number when it has to look again
---@field earliest_s number when it may
---@field package followed boolean
---@field package wire Wire
---@field package run Run
---@field package planned { requests: integer?, seconds: number? }
---@field package report_s number
---@field package cpu_before_s number
---@field package wire_cpu_before_s number
---@field package held_before_s number
---@field package paused_before_s number
local Monitor = {}
Monitor.__index = Monitor

---@package
---@param now_s number
---@param state table
---@return integer
function Monitor:backlog(now_s, state)
  local backlog, scheduled = 0, false
  for _, workload in ipairs(self.run.workloads) do
    local feeder = workload.feeder --[[@as Feeder]]
    backlog, scheduled = backlog + feeder:backlog(now_s), scheduled or feeder:has_schedule()
  end
  -- In a closed loop, requests wait by design.
  return backlog + (scheduled and state.waiting or 0)
end

---Writes a `client` event.
---@param now_s number
function Monitor:report(now_s)
  local state, usage = self.wire:state(true), system.usage()
  self.report_s = now_s + (self.followed and REPORT_S or UNFOLLOWED_REPORT_S)
  self.run:event({
    type = "client",
    loop_gap_max_ms = to_ms(state.longest_gap_s),
    stalled_ms = to_ms(state.stalled_s),
    held_ms = state.held_s > self.held_before_s and to_ms(state.held_s - self.held_before_s) or nil,
    cpu_s = round.seconds(usage.cpu_s - self.cpu_before_s),
    wire_cpu_s = round.seconds(state.cpu_s - self.wire_cpu_before_s),
    rss_mb = math.floor(usage.rss_mb * 10 + 0.5) / 10,
    in_flight = state.in_flight,
    backlog = self:backlog(now_s, state),
  })
  self.held_before_s = state.held_s
end

---Writes the last `client` event, and a fault if replies had to wait in their sockets.
function Monitor:finish()
  self:report(self.wire:now())
  local paused_s = self.wire:state(false).paused_s - self.paused_before_s
  if paused_s < HARMLESS_PAUSE_S then return end
  local message = "the script fell 128 MiB behind the replies, so the client stopped reading them for %.2f s"
  self.run:event({ type = "fault", cause = "queue", message = message:format(paused_s) })
end

---@param now_s number
function Monitor:tick(now_s)
  if now_s >= self.report_s then self:report(now_s) end
  self.next_s, self.earliest_s = (self.followed and now_s or self.report_s) + TICK_S, now_s + EARLY_TICK_S
  self.run.recorder:flush()
  local state = self.wire:state(false)
  garbage.set_pace(state.started / math.max(now_s, TICK_S))
  local progress = {
    now_s = math.max(now_s, 0),
    in_flight = state.in_flight,
    backlog = self:backlog(now_s, state),
    sent = state.started,
    frames = self.run.client.frames,
    planned_requests = self.planned.requests,
    planned_s = self.planned.seconds,
  }
  self.run:notify("tick", progress)
end

---@param workloads Workload[]
---@param shards integer
---@return { requests: integer?, seconds: number? }
local function planned_size(workloads, shards)
  local requests, seconds = 0, 0
  for _, workload in ipairs(workloads) do
    local own_s = 0
    for _, stage in ipairs(workload.feeder.stages) do
      local paced_s = stage.requests and type(stage.rate) == "number" and stage.requests / stage.rate
      own_s = own_s + math.min(stage.duration or math.huge, paced_s or math.huge)
      requests = requests + (not workload.session and stage.requests or math.huge)
    end
    seconds = math.max(seconds, own_s)
  end
  return {
    requests = requests < math.huge and math.ceil(requests / shards) or nil,
    seconds = seconds < math.huge and seconds or nil,
  }
end

---@param run Run
---@return boolean followed something shows its progress, or may act on it
local function is_followed(run)
  local followed = run.wants_replies or run.options.server ~= nil or run.scenario.setup ~= nil
  for _, observer in ipairs(run.observers) do
    followed = followed or observer.tick ~= nil
  end
  for _, workload in ipairs(run.workloads) do
    followed = followed or (workload.check or workload.session or workload.load.drain) ~= nil
  end
  return followed
end

local M = {}

---@param run Run
---@return Monitor
function M.new(run)
  local wire, shard = run.client.loop.wire, run.options.shard
  local monitor = setmetatable({ run = run, wire = wire, next_s = 0, earliest_s = 0 }, Monitor)
  monitor.followed = is_followed(run)
  monitor.report_s = monitor.followed and REPORT_S or UNFOLLOWED_REPORT_S
  monitor.planned = planned_size(run.workloads, shard and shard.count or 1)
  local state = wire:state(true)
  monitor.cpu_before_s, monitor.wire_cpu_before_s = system.usage().cpu_s, state.cpu_s
  monitor.held_before_s, monitor.paused_before_s = state.held_s, state.paused_s
  run.client.frames = 0 -- those of the probe are no part of the load
  return monitor
end

return M
