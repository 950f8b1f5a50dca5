-- Rates, concurrency and latency over time, from request records in any order, at a fixed cost each.
local histogram = require("benchlua.report.histogram")
local slices = require("benchlua.report.slices")

local PRECISION = 0.02
local LATENCIES = { "ttft", "itl", "e2el" }

-- A level (requests open, requests waiting, tokens a second) is kept as its steps: the sum of their
-- heights, and of height times time. Those two give its exact mean over a slice, and merge by addition,
-- so a request that spans many slices touches only two.
-- stylua: ignore
local SUMS = {
  "due", "sent", "ok", "failed", "tokens", "open_step", "open_moment",
  "waiting_step", "waiting_moment", "flow_step", "flow_moment",
}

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
---@field private requests integer
local Traffic = {}
Traffic.__index = Traffic

---Spreads a reply's tokens evenly from its first frame to its last, and files each gap where it ended.
---@private
---@param record table
---@param first_s number
---@param last_s number
function Traffic:add_stream(record, first_s, last_s)
  local axis, tokens = self.slices, record.output_tokens or 0
  local first, last = axis:at(first_s), axis:at(last_s)
  if first == last then
    last.tokens = last.tokens + tokens
  else
    local flow = tokens / (last_s - first_s)
    first.flow_step, first.flow_moment = first.flow_step + flow, first.flow_moment + flow * first_s
    last.flow_step, last.flow_moment = last.flow_step - flow, last.flow_moment - flow * last_s
  end
  local gaps_ms, time_s = record.itl_ms, first_s
  for i = 1, gaps_ms and #gaps_ms or 0 do
    time_s = time_s + gaps_ms[i] / 1000
    axis:at(math.min(time_s, last_s)).itl:add(gaps_ms[i])
  end
end

---@param record table a line of requests.jsonl
function Traffic:add(record)
  local axis, end_s = self.slices, record.end_s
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
  if record.ok and record.e2el_ms then
    ended.ok = ended.ok + 1
    left.e2el:add(record.e2el_ms)
    if record.ttft_ms then left.ttft:add(record.ttft_ms) end
    local last_s = math.min(left_s + record.e2el_ms / 1000, end_s)
    self:add_stream(record, math.min(left_s + (record.ttft_ms or record.e2el_ms) / 1000, last_s), last_s)
  elseif record.ok then
    ended.ok = ended.ok + 1
  elseif not record.cancelled then
    ended.failed = ended.failed + 1
  end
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

---@class report.TrafficSeries lists with one entry a slice; a latency without samples is false
---@field width_s number
---@field due number[] requests a second, as are `sent`, `ok` and `failed`
---@field sent number[]
---@field ok number[]
---@field failed number[]
---@field tokens number[] output tokens a second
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
  local series = { width_s = axis.width_s, latency = {} }
  series.open, series.waiting = level_means(axis, "open"), level_means(axis, "waiting")
  for _, name in ipairs({ "due", "sent", "ok", "failed", "tokens" }) do
    series[name] = {}
    for i, slice in ipairs(axis.list) do
      series[name][i] = slice[name] / axis.width_s
    end
  end
  for i, flow in ipairs(level_means(axis, "flow")) do
    series.tokens[i] = series.tokens[i] + flow
  end
  for _, name in ipairs(LATENCIES) do
    local p50, p99 = {}, {}
    for i, slice in ipairs(axis.list) do
      local values = slice[name]:quantiles({ 0.5, 0.99 })
      p50[i], p99[i] = values[1] or false, values[2] or false
    end
    series.latency[name] = { p50 = p50, p99 = p99 }
  end
  return series
end

local traffic = {}

---@return report.Traffic
function traffic.new()
  return setmetatable({ slices = slices.new(new_slice, merge_slices), requests = 0 }, Traffic)
end

return traffic
