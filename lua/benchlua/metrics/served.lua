-- The rate at which a server finished scheduled requests while they kept arriving.
--
-- Throughput over a whole run counts the time in which the server filled up and drained, and random
-- arrivals stray from their rate. So the n-th ending is set against the n-th arrival: while the server
-- keeps up, the time between the two stays level, and the rate at which it grows is what the server lacks.
-- A session ends with its last turn: an overloaded server serves first turns at the cost of later ones.
local json = require("benchlua.util.json")
local statistics = require("benchlua.metrics.statistics")
local tidy = require("benchlua.metrics.numbers").tidy
local timeline = require("benchlua.native.timeline")

local M = {}

local BINS, STEPS, SAMPLES = 4096, 512, 24
local MIN_REQUESTS = 8
-- The server is taken to be filling up for this share of the arrivals.
local FILLING_SHARE = 0.25
-- Neighbouring samples of one queue are alike, so they are worth fewer than their number.
local STANDARD_ERRORS = 3

---@class Served
---@field per_s number successful and cancelled requests, or sessions, a second
---@field low number
---@field high number
---@field offered_per_s number the rate at which those requests had arrived
---@field requests integer how many ended in the window
---@field duration_s number of the window

local shape = json.shape({ "per_s", "low", "high", "offered_per_s", "requests", "duration_s" })

---@class ServedMeter
---@field private arrived Timeline
---@field private ended Timeline
---@field private count integer
---@field private failed integer
---@field private first_s number
---@field private last_s number
local Meter = {}
Meter.__index = Meter

---@return ServedMeter
function M.new()
  local meter = { arrived = timeline.new(BINS), ended = timeline.new(BINS), count = 0, failed = 0 }
  meter.first_s, meter.last_s = math.huge, -math.huge
  return setmetatable(meter, Meter)
end

---@param due_s number
---@param end_s number
function Meter:add_span(due_s, end_s)
  self.first_s, self.last_s = math.min(self.first_s, due_s), math.max(self.last_s, due_s)
  self.arrived:add(due_s, 1)
  self.ended:add(end_s, 1)
end

---@param seen Observation a measured arrival with a schedule
---@param begins_session? boolean its span comes when that has ended
function Meter:add(seen, begins_session)
  local record = seen.record
  -- The client's own lag must not be blamed on the server.
  if not begins_session then self:add_span(record.due_s + (record.lag_ms or 0) / 1000, record.end_s) end
  self.count = self.count + 1
  if seen.outcome == "failed" or seen.outcome == "unsent" then self.failed = self.failed + 1 end
end

---@param counts Timeline
---@param from_s number
---@param to_s number
---@return fun(count: number): number when the running total reached a count
local function clock_of(counts, from_s, to_s)
  local step_s, totals = (to_s - from_s) / STEPS, { [0] = counts:sum(-math.huge, from_s) }
  for i = 1, STEPS do
    totals[i] = totals[i - 1] + counts:sum(from_s + (i - 1) * step_s, from_s + i * step_s)
  end
  return function(count)
    for i = 1, STEPS do
      if totals[i] >= count and totals[i] > totals[i - 1] then
        return from_s + (i - (totals[i] - count) / (totals[i] - totals[i - 1])) * step_s
      end
    end
    return to_s
  end
end

---@return Served? nil if too few requests ended while others still arrived
function Meter:describe()
  if self.count < MIN_REQUESTS then return nil end
  local span_s = self.last_s - self.first_s
  if span_s < 0 then return nil end
  local from_s = self.first_s + FILLING_SHARE * span_s
  local first, last = self.ended:sum(-math.huge, from_s) + 0.5, self.ended:sum(-math.huge, self.last_s) - 0.5
  if last - first < MIN_REQUESTS / 2 then return nil end
  local arrival, ending =
    clock_of(self.arrived, self.first_s, self.last_s), clock_of(self.ended, self.first_s, self.last_s)
  local count = math.min(SAMPLES, math.floor(last - first))
  local ranks, arrivals_s, delays_s = {}, {}, {}
  for i = 1, count do
    ranks[i] = first + (last - first) * (i - 1) / (count - 1)
    arrivals_s[i] = arrival(ranks[i])
    delays_s[i] = ending(ranks[i]) - arrivals_s[i]
  end
  local gap_s, growth = statistics.slope(ranks, arrivals_s).value, statistics.slope(ranks, delays_s)
  local margin_s, pace_s = STANDARD_ERRORS * growth.standard_error, gap_s + growth.value
  if not (gap_s > 0 and pace_s > 0) then return nil end
  local answered = 1 - self.failed / self.count
  return shape({
    per_s = tidy(answered / pace_s),
    low = tidy(answered / (pace_s + margin_s)),
    high = tidy(answered / math.max(pace_s - margin_s, pace_s / 10)),
    offered_per_s = tidy(1 / gap_s),
    requests = math.floor(last - first + 1),
    duration_s = tidy(self.last_s - from_s),
  })
end

return M
