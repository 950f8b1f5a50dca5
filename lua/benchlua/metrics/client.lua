-- What the client measured about itself: the evidence for the verdict.
local distribution = require("benchlua.metrics.distribution")
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")
local timeline = require("benchlua.native.timeline")

local ratio, tidy = numbers.ratio, numbers.tidy

local M = {}

---A send later than this is a late one.
M.LATE_MS = 50

local shape = json.shape({
  "lag_ms",
  "stamp_error_ms",
  "late_sends",
  "late_share",
  "empty_slot_ms",
  "empty_slot_share",
  "harmed_frames",
  "harmed_frame_share",
  "harmed_first_frames",
  "harmed_first_share",
  "loop_gap_max_ms",
  "stalled_ms",
  "stalled_share",
  "held_ms",
  "cpu_s",
  "wire_cpu_s",
  "rss_mb",
  "resends",
  "shards",
})

---@class ClientMeter
---@field lag_ms Samples
---@field stamp_error_ms Samples
---@field message_lag_ms Samples
---@field stalled_by_time Timeline
---@field held_by_time Timeline
---@field longest_gaps { at_s: number, ms: number }[] each the longest from its time on
---@field shards table<integer, { cpu_s: number, wire_cpu_s: number, rss_mb: number }>
---@field [string] number
local Meter = {}
Meter.__index = Meter

---@param pool SamplePool
---@return ClientMeter
function M.new(pool)
  local meter = { lag_ms = pool:samples(), stamp_error_ms = pool:samples() }
  meter.message_lag_ms, meter.late_messages = pool:samples(), 0
  meter.stalled_by_time, meter.longest_gaps, meter.shards = timeline.new(), {}, {}
  meter.held_by_time = timeline.new()
  meter.timed_sends, meter.late_sends, meter.empty_ms, meter.busy_ms = 0, 0, 0, 0
  meter.replies, meter.harmed_first, meter.frames, meter.harmed_frames, meter.resends = 0, 0, 0, 0, 0
  return setmetatable(meter, Meter)
end

---@param record table a measured request
function Meter:add_request(record)
  self.resends = self.resends + (record.resends or 0)
  if not record.sent_s then return end
  local lag_ms = record.lag_ms or 0
  self.lag_ms:add(lag_ms)
  if record.pacing == "slot" or record.pacing == "burst" then
    self.empty_ms = self.empty_ms + lag_ms
    self.busy_ms = self.busy_ms
      + math.max(0, (record.end_s - record.sent_s) * 1000)
      + (record.connect_ms or 0)
  else
    self.timed_sends = self.timed_sends + 1
    if lag_ms > M.LATE_MS then self.late_sends = self.late_sends + 1 end
  end
  for i = 1, record.message_lag_ms and #record.message_lag_ms or 0 do
    self.message_lag_ms:add(record.message_lag_ms[i])
    if record.message_lag_ms[i] > M.LATE_MS then self.late_messages = self.late_messages + 1 end
  end
  if record.ok then
    self.stamp_error_ms:add(record.stamp_error_ms or 0)
    self.replies = self.replies + 1
    self.frames = self.frames + 1 + (record.itl_ms and #record.itl_ms or 0)
    self.harmed_frames = self.harmed_frames + (record.harmed_frames or 0)
    if record.first_harmed then self.harmed_first = self.harmed_first + 1 end
  end
end

---When measurement began is known only from the requests, so gaps are kept by time.
---@param event table a `client` event
function Meter:add_event(event)
  local gaps, gap_ms = self.longest_gaps, event.loop_gap_max_ms or 0
  while #gaps > 0 and gaps[#gaps].ms <= gap_ms do
    gaps[#gaps] = nil
  end
  gaps[#gaps + 1] = { at_s = event.at_s, ms = gap_ms }
  self.stalled_by_time:add(event.at_s, event.stalled_ms or 0)
  if event.held_ms then self.held_by_time:add(event.at_s, event.held_ms) end
  local before = self.shards[event.shard or 0]
  self.shards[event.shard or 0] = {
    cpu_s = event.cpu_s or 0,
    wire_cpu_s = event.wire_cpu_s or 0,
    rss_mb = math.max(before and before.rss_mb or 0, event.rss_mb or 0),
  }
end

---@param client table
---@param start_s number
---@param duration_s number?
function Meter:describe_process(client, start_s, duration_s)
  client.shards = 0
  for _, shard in pairs(self.shards) do
    client.shards = client.shards + 1
    for key, value in pairs(shard) do
      client[key] = tidy((client[key] or 0) + value)
    end
  end
  for i = #self.longest_gaps, 1, -1 do
    if self.longest_gaps[i].at_s > start_s then client.loop_gap_max_ms = self.longest_gaps[i].ms end
  end
  client.stalled_ms = ratio(self.stalled_by_time:sum(start_s, math.huge), client.shards)
  client.stalled_share = ratio(client.stalled_ms, duration_s and duration_s * 1000)
  local held_ms = self.held_by_time:sum(start_s, math.huge)
  client.held_ms = held_ms > 0 and ratio(held_ms, client.shards) or nil
end

---@param percents number[]
---@param start_s number when measurement began
---@param duration_s number?
---@return table
function Meter:describe(percents, start_s, duration_s)
  local client = shape({
    lag_ms = distribution.describe(self.lag_ms, percents),
    stamp_error_ms = distribution.describe(self.stamp_error_ms, percents),
    late_sends = self.late_sends,
    late_share = ratio(self.late_sends, self.timed_sends),
    empty_slot_ms = tidy(self.empty_ms),
    empty_slot_share = ratio(self.empty_ms, self.empty_ms + self.busy_ms),
    harmed_frames = self.harmed_frames,
    harmed_frame_share = ratio(self.harmed_frames, self.frames),
    harmed_first_frames = self.harmed_first,
    harmed_first_share = ratio(self.harmed_first, self.replies),
    resends = self.resends,
  })
  client.message_lag_ms = distribution.describe(self.message_lag_ms, percents)
  client.late_messages = client.message_lag_ms and self.late_messages
  self:describe_process(client, start_s, duration_s)
  return client
end

return M
