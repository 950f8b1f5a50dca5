-- Keeps the requests that the explanation is made from, in bounded memory: all of a short run, and of a long
-- one those that were open during some evenly spaced windows of time. Times are in milliseconds from the
-- start of the load; the probe comes before that, and is always kept.
local median = require("benchlua.explain.series").median

local M = {}

local MAX_REQUESTS, MAX_GAPS = 2000, 100000
local WINDOWS = 8
-- Every stream of an engine shows the same steps, so only a few at a time keep all their gaps.
local LANES = 8
local MAX_LONG_GAPS = 24
local LONG = 1.75

---@class explain.Request
---@field index integer
---@field workload string
---@field target string
---@field replica? string
---@field model? string
---@field counts boolean it is measured, and succeeded or waited in vain. Others only occupy the server
---@field served boolean content came
---@field streamed boolean
---@field buffered boolean
---@field slotted boolean it was sent when a slot came free
---@field sent number
---@field first number when content came, or it gave up
---@field last number
---@field input integer
---@field tokens integer of its prompt, that were not cached
---@field output integer
---@field frames integer
---@field pace? number its usual gap
---@field long_gaps? number[] the start and the end of each gap that is far above `pace`
---@field gaps? number[] all of them, if it is one of the streams that keep them
---@field server_ms? { queue: number?, prefill: number? }
---@field connect_ms? number
---@field upload_ms number
---@field held_ms number how long it waited for a slot of the load's own
---@field lag_ms number
---@field error_ms number of its timestamps
---@field pauses? number[] like `long_gaps`: the times for which the engine set it aside
---@field own_ms? number the time that its own prompt took

---@class explain.Sample
---@field requests explain.Request[]
---@field private gaps integer
---@field private lanes table<string, number[]> for each engine, when the streams that keep their gaps ended
---@field private room number the share of the limits that may be used
---@field width? number of a window; nil while everything is kept
---@field private period number from one window to the next
local Sample = {}
Sample.__index = Sample

---@return explain.Sample
function M.new()
  return setmetatable({ requests = {}, gaps = 0, lanes = {}, room = 1, period = 0 }, Sample)
end

---@param time number
---@return number from the start of the last window that began by then
---@return number to its end
function Sample:window(time)
  if not self.width then return -math.huge, math.huge end
  if time < 0 then return -math.huge, 0 end
  local from = time - time % self.period
  return from, from + self.width
end

---@param from number
---@param to number
---@return number ms of that time that lie in a window
function Sample:covered(from, to)
  if not self.width or from < 0 then return to - from end
  local a, b = self:window(from), self:window(to)
  local windows = math.floor((b - a) / self.period + 0.5)
  return windows * self.width + math.min(to - b, self.width) - math.min(from - a, self.width)
end

---Drops every other window.
---@private
---@param now number
function Sample:thin(now)
  self.width = self.width or math.max(now, 1) / WINDOWS
  self.period = 2 * math.max(self.period, self.width)
  local kept = {}
  self.gaps = 0
  for _, request in ipairs(self.requests) do
    if self:covered(request.sent, request.last) > 0 then
      kept[#kept + 1], self.gaps = request, self.gaps + #(request.gaps or "")
    end
  end
  -- Requests that are open at one moment stay together, however many they are.
  self.requests, self.room = kept, math.max(1, 1.25 * #kept / MAX_REQUESTS, 1.25 * self.gaps / MAX_GAPS)
end

local picked = {}

---@param first number when the first frame came
---@param gaps number[]
---@return number last when the last came
---@return number? pace
---@return number[]? long_gaps
function M.read_gaps(first, gaps)
  local count = #gaps
  if count == 0 then return first end
  for i = 1, 7 do
    picked[i] = gaps[math.ceil(count * (i - 0.5) / 7)]
  end
  local pace = median(picked) --[[@as number]]
  local least = math.max(LONG * pace, 2)
  while true do
    local time, long = first, nil
    for i = 1, count do
      if gaps[i] > least then
        long = long or {}
        long[#long + 1], long[#long + 2] = time, time + gaps[i]
      end
      time = time + gaps[i]
    end
    if not long or #long <= 2 * MAX_LONG_GAPS then return time, pace, long end
    least = least * 1.5
  end
end

---@private
---@param request explain.Request
---@return boolean
function Sample:takes_lane(request)
  local engine, middle = request.replica or request.target, (request.first + request.last) / 2
  local lanes = self.lanes[engine] or {}
  self.lanes[engine] = lanes
  for i = 1, LANES do
    if (lanes[i] or -math.huge) < middle then
      lanes[i] = request.last
      return true
    end
  end
  return false
end

local NONE = {}

---@param seen Observation
function Sample:add(seen)
  local record = seen.record
  local waited = seen.lost or seen.gave_up_ms ~= nil
  local first_ms = record.ttft_ms or seen.e2el_ms
  if not (record.sent_s and (first_ms or waited)) then return end
  -- The user's speech sets a voice turn's times, which no model of an engine would tell from waiting.
  if record.message_lag_ms then return end
  local sent, ended, tags = record.sent_s * 1000, record.end_s * 1000, record.tags or NONE
  if sent < 0 and record.phase == "warmup" or self:covered(sent, ended) <= 0 then return end
  local first, gaps = first_ms and sent + first_ms or ended, record.itl_ms or NONE
  local last, pace, long_gaps = M.read_gaps(first, gaps)
  -- Pieces of sound and partial images are not the steps of a batch.
  if record.quantities and record.paced_tokens == 0 then
    pace, long_gaps = select(2, M.read_gaps(last, NONE))
  end
  local lag_ms = record.lag_ms or 0
  -- stylua: ignore
  local request = {
    index = record.index or 0, workload = seen.workload, target = tags.target or "default", replica = tags.replica,
    model = record.model, counts = seen.measured and (record.ok or waited), served = first_ms ~= nil,
    streamed = record.ttft_ms ~= nil, buffered = seen.unsound.itl ~= nil, slotted = record.pacing == "slot",
    sent = sent, first = first, last = last, frames = #gaps + 1, pace = pace, long_gaps = long_gaps,
    tokens = first_ms and math.max(0, (record.input_tokens or 0) - (record.cached_tokens or 0)) or 0,
    input = record.input_tokens or 0, output = record.output_tokens or 0,
    server_ms = record.server_ms, connect_ms = record.connect_ms,
    upload_ms = record.upload_ms or 0, lag_ms = lag_ms, error_ms = record.stamp_error_ms or 0,
    held_ms = record.pacing == "schedule" and seen.wait_ms - lag_ms - (record.connect_ms or 0) or 0,
  }
  if pace and self:takes_lane(request) then
    request.gaps, self.gaps = gaps, self.gaps + #gaps
  end
  self.requests[#self.requests + 1] = request
  if #self.requests > self.room * MAX_REQUESTS or self.gaps > self.room * MAX_GAPS then self:thin(ended) end
end

return M
