-- Rates, concurrency and latency over time, from request records in any order, at a fixed cost each.
local estimate = require("benchlua.metrics.distribution").estimate
local histogram = require("benchlua.native.histogram")
local quantities = require("benchlua.metrics.quantities")
local slices = require("benchlua.report.slices")
local stopwatches = require("benchlua.record.stopwatches")
local timeline = require("benchlua.native.timeline")

local PRECISION = 0.02
local AMOUNT_PIECES = 16
local LATENCIES = { "ttft", "itl", "e2el", "rtf", "underrun", unpack(stopwatches.NAMES) }

-- A level (requests open, requests waiting) is kept as its steps: the sum of their
-- heights, and of height times time. Those two give its exact mean over a slice, and merge by addition,
-- so a request that spans many slices touches only two.
local SUMS = { "due", "sent", "ok", "failed", "open_step", "open_moment", "waiting_step", "waiting_moment" }

---@return table
local function new_slice()
  local slice = {}
  for _, name in ipairs(SUMS) do
    slice[name] = 0
  end
  for _, name in ipairs(LATENCIES) do
    slice[name] = histogram.new(PRECISION)
  end
  return slice
end

---@param into table
---@param from table
local function merge_slices(into, from)
  for _, name in ipairs(SUMS) do
    into[name] = into[name] + from[name]
  end
  for _, name in ipairs(LATENCIES) do
    into[name]:merge(from[name])
  end
end

---@class report.Traffic
---@field private slices report.Slices
---@field private tokens Timeline
---@field private amounts table<string, Timeline> of quantities
---@field private requests integer
local Traffic = {}
Traffic.__index = Traffic

---Files each gap in the slice where it ended, a slice at a time.
---@private
---@param seen Observation
function Traffic:add_gaps(seen)
  local axis, gaps, end_s = self.slices, seen.gaps_ms, seen.record.end_s
  local from, time_s = 0, seen.first_content_s
  while from < gaps.count do
    time_s = time_s + gaps.values[from] / 1000
    local slice, to = axis:at(math.min(time_s, end_s)), from + 1
    local until_s = (math.floor(time_s / axis.width_s) + 1) * axis.width_s
    if until_s > end_s then to = gaps.count end
    while to < gaps.count and time_s + gaps.values[to] / 1000 < until_s do
      time_s, to = time_s + gaps.values[to] / 1000, to + 1
    end
    slice.itl:add_all(gaps, from, to)
    from = to
  end
end

---A record does not say when each part was made, so it is spread over the request's time.
---@private
---@param amounts table<string, number>
---@param from_s number
---@param to_s number
function Traffic:add_amounts(amounts, from_s, to_s)
  for _, quantity in ipairs(quantities.LIST) do
    local name = quantity.name
    if amounts[name] then
      self.amounts[name] = self.amounts[name] or timeline.new()
      self.amounts[name]:add_span(from_s, to_s, amounts[name], AMOUNT_PIECES)
    end
  end
end

---@param seen Observation
function Traffic:add(seen)
  local record, axis = seen.record, self.slices
  local end_s = record.end_s
  local ended = axis:at(end_s) -- the latest time first, so that no slice merges away below
  local left_s = math.min(record.sent_s or end_s, end_s)
  local due_s = math.min(record.due_s or left_s, left_s)
  local due, left = axis:at(due_s), axis:at(left_s)
  self.requests = self.requests + 1
  due.due = due.due + 1
  due.waiting_step, due.waiting_moment = due.waiting_step + 1, due.waiting_moment + due_s
  left.waiting_step, left.waiting_moment = left.waiting_step - 1, left.waiting_moment - left_s
  if record.unsent then return end

  left.sent = left.sent + 1
  left.open_step, left.open_moment = left.open_step + 1, left.open_moment + left_s
  ended.open_step, ended.open_moment = ended.open_step - 1, ended.open_moment - end_s
  if seen.outcome == "failed" then ended.failed = ended.failed + 1 end
  if not record.ok then return end
  ended.ok = ended.ok + 1
  if seen.e2el_ms then left.e2el:add(seen.e2el_ms) end
  if seen.ttft_ms then left.ttft:add(seen.ttft_ms) end
  self:add_gaps(seen)
  seen:add_output_to(self.tokens)
  stopwatches.add_to(seen, left)
  if seen.rtf then left.rtf:add(seen.rtf) end
  if seen.underrun_ms then left.underrun:add(seen.underrun_ms) end
  if record.quantities then self:add_amounts(record.quantities, left_s, end_s) end
end

---The mean of a level in each slice.
---@param axis report.Slices
---@param name string
---@return number[]
local function level_means(axis, name)
  local means, level = {}, 0
  for i, slice in ipairs(axis.list) do
    local step, moment = slice[name .. "_step"], slice[name .. "_moment"]
    local mean = level + (step * i * axis.width_s - moment) / axis.width_s
    means[i], level = mean > 1e-6 and mean or 0, level + step
  end
  return means
end

---@param by_time Timeline
---@param axis report.Slices
---@return number[]
local function rates_of(by_time, axis)
  local rates = {}
  for i = 1, axis.count do
    rates[i] = by_time:sum((i - 1) * axis.width_s, i * axis.width_s) / axis.width_s
  end
  return rates
end

---@class report.TrafficSeries lists with one entry a slice; a latency without samples is false
---@field width_s number
---@field due number[] requests a second, as are `sent`, `ok` and `failed`
---@field sent number[]
---@field ok number[]
---@field failed number[]
---@field tokens number[] output tokens a second
---@field amounts table<string, number[]> quantities a second
---@field open number[] mean requests in flight
---@field waiting number[] mean requests due and not yet sent
---@field latency table<string, { p50: (number|false)[], p99: (number|false)[] }>

---@return report.TrafficSeries
function Traffic:series()
  local axis = self.slices
  -- A rate counted from a handful of requests is mostly noise.
  while axis.count > 30 and self.requests / axis.count < 10 do
    axis:coarsen()
  end
  local series = { width_s = axis.width_s, amounts = {}, latency = {} }
  series.open, series.waiting = level_means(axis, "open"), level_means(axis, "waiting")
  for _, name in ipairs({ "due", "sent", "ok", "failed" }) do
    series[name] = {}
    for i, slice in ipairs(axis.list) do
      series[name][i] = slice[name] / axis.width_s
    end
  end
  series.tokens = rates_of(self.tokens, axis)
  for name, by_time in pairs(self.amounts) do
    series.amounts[name] = rates_of(by_time, axis)
  end
  for _, name in ipairs(LATENCIES) do
    local p50, p99 = {}, {}
    for i, slice in ipairs(axis.list) do
      p50[i], p99[i] = estimate(slice[name], 50) or false, estimate(slice[name], 99) or false
    end
    series.latency[name] = { p50 = p50, p99 = p99 }
  end
  return series
end

local traffic = {}

---@return report.Traffic
function traffic.new()
  return setmetatable(
    { slices = slices.new(new_slice, merge_slices), tokens = timeline.new(), amounts = {}, requests = 0 },
    Traffic
  )
end

return traffic
