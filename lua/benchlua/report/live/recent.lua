-- What the live view knows: totals so far, and the last seconds in detail.
-- Latencies are seen as replies end, and tokens as their frames come.
local causes = require("benchlua.metrics.causes")
local estimate = require("benchlua.metrics.distribution").estimate
local histogram = require("benchlua.native.histogram")
local lists = require("benchlua.util.lists")
local soundness = require("benchlua.metrics.soundness")
local stopwatches = require("benchlua.record.stopwatches")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local PRECISION = 0.005
local WINDOW_S = 10
local TREND_POINTS = 60

---@class report.Progress
---@field now_s number
---@field in_flight integer
---@field backlog integer
---@field sent integer
---@field frames? integer with content, of all requests so far, those in flight included
---@field planned_requests? integer
---@field planned_s? number

---@class report.Window figures over the last seconds; latencies are { p50, p99 } or empty
---@field sent_per_s? number
---@field ended_per_s? number
---@field tokens_per_s? number
---@field ttft number[]
---@field itl number[]
---@field e2el number[]
---@field lag number[]
---@field rtf number[]
---@field underrun number[]
---@field [string] any the same for each stopwatch
---@field amounts_per_s table<string, number> of quantities, by the replies that ended

---@class report.Recent
---@field progress report.Progress
---@field ok integer
---@field failed integer
---@field ended integer
---@field has_tokens? boolean some reply had output tokens
---@field soundness Soundness
---@field causes Causes
---@field latest_causes Cause[] the last few, newest first
---@field stages table<string, table> each workload's present `stage` event
---@field client? table the last `client` event, with `cpu_share`
---@field server table<string, number>
---@field window report.Window
---@field trends table<string, (number|false)[]> one point a second, oldest first
---@field private per_frame number output tokens in a frame, by the replies that ended last
---@field private seconds table[] newest first
local Recent = {}
Recent.__index = Recent

local LATENCIES = { "ttft", "itl", "e2el", "lag", "rtf", "underrun", unpack(stopwatches.NAMES) }

---@param before report.Progress when it begins
---@return table
local function new_second(before)
  ---@type table<string, any>
  local second = { start_s = before.now_s, sent_before = before.sent, frames_before = before.frames or 0 }
  second.ended, second.tokens, second.frames, second.amounts = 0, 0, 0, {}
  for _, name in ipairs(LATENCIES) do
    second[name] = histogram.new(PRECISION)
  end
  return second
end

---@param sums table<string, number>
---@param amounts table<string, number>
---@param factor number
local function add_amounts(sums, amounts, factor)
  for name, amount in pairs(amounts) do
    sums[name] = (sums[name] or 0) + amount * factor
  end
end

---@private
---@param record Record
function Recent:add_failure(record)
  self.failed = self.failed + 1
  local problem, latest = record.error or {}, self.latest_causes
  local cause = self.causes:add(problem.message, record.unsent and "unsent" or problem.kind, record.status)
  if lists.contains(latest, cause) then return end
  table.insert(latest, 1, cause)
  latest[4] = nil
end

---@param seen Observation
function Recent:request(seen)
  local record, second = seen.record, self.seconds[1]
  self.ended, second.ended = self.ended + 1, second.ended + 1
  second.lag:add(record.lag_ms or 0)
  for i = 1, record.message_lag_ms and #record.message_lag_ms or 0 do
    second.lag:add(record.message_lag_ms[i])
  end
  if not record.ok then
    if not record.cancelled then self:add_failure(record) end
    return
  end
  self.ok, second.tokens = self.ok + 1, second.tokens + (record.output_tokens or 0)
  second.frames = second.frames + seen.gaps_ms.count + 1
  if seen.ttft_ms then second.ttft:add(seen.ttft_ms) end
  if seen.e2el_ms then second.e2el:add(seen.e2el_ms) end
  stopwatches.add_to(seen, second)
  if seen.rtf then second.rtf:add(seen.rtf) end
  if seen.underrun_ms then second.underrun:add(seen.underrun_ms) end
  if record.quantities then add_amounts(second.amounts, record.quantities, 1) end
  self.has_tokens = self.has_tokens or second.tokens > 0
  second.itl:add_all(seen.gaps_ms)
  if seen.spoiled then self.soundness:add(seen.unsound) end
end

---@param event table
function Recent:event(event)
  if event.type == "stage" then
    self.stages[event.workload or "default"] = event
  elseif event.type == "server" then
    self.server = tables.union(self.server, event.values)
  elseif event.type == "client" then
    local before = self.client or { at_s = 0, cpu_s = 0 }
    if event.at_s - before.at_s < 0.5 then return end
    local cpu_share = (event.cpu_s - before.cpu_s) / (event.at_s - before.at_s)
    self.client = setmetatable({ cpu_share = cpu_share >= 0 and cpu_share or nil }, { __index = event })
  end
end

---A reply's count of tokens comes with its end, so frames stand in for the tokens of those in flight.
---@private
---@param second table
---@return number sent_per_s
---@return number tokens_per_s
function Recent:rates_since(second)
  local progress = self.progress
  local span_s, frames = progress.now_s - second.start_s, (progress.frames or 0) - second.frames_before
  return (progress.sent - second.sent_before) / span_s, frames * self.per_frame / span_s
end

---@private
---@return report.Window
function Recent:measure()
  local oldest, ended, tokens, frames, window = self.seconds[#self.seconds], 0, 0, 0, {}
  for _, name in ipairs(LATENCIES) do
    local all = histogram.new(PRECISION)
    for _, second in ipairs(self.seconds) do
      all:merge(second[name])
    end
    window[name] = { estimate(all, 50), estimate(all, 99) }
  end
  window.amounts_per_s = {}
  for _, second in ipairs(self.seconds) do
    add_amounts(window.amounts_per_s, second.amounts, 1 / (self.progress.now_s - oldest.start_s))
    ended, tokens, frames = ended + second.ended, tokens + second.tokens, frames + second.frames
  end
  if frames > 0 then self.per_frame = tokens / frames end
  window.ended_per_s = ended / (self.progress.now_s - oldest.start_s)
  window.sent_per_s, window.tokens_per_s = self:rates_since(oldest)
  return window
end

---@param progress report.Progress
function Recent:tick(progress)
  self.progress = progress
  local second = self.seconds[1]
  if progress.now_s - second.start_s < 0.95 then return end
  self.window = self:measure()
  local points = {}
  points.sent, points.tokens = self:rates_since(second)
  for _, name in ipairs(LATENCIES) do
    points[name] = estimate(second[name], 50)
  end
  points.amounts = second.amounts[text.sorted_keys(self.window.amounts_per_s)[1]] or 0
  for name, trend in pairs(self.trends) do
    trend[#trend + 1] = points[name] or false
    if #trend > TREND_POINTS then table.remove(trend, 1) end
  end
  table.insert(self.seconds, 1, new_second(progress))
  self.seconds[WINDOW_S + 1] = nil
end

---How far the run is, by whichever of its ends is nearer.
---@return number? share
---@return number? left_s
function Recent:completion()
  local progress, share, left_s = self.progress, nil, nil
  if (progress.planned_s or 0) > 0 then
    share, left_s = progress.now_s / progress.planned_s, progress.planned_s - progress.now_s
  end
  if (progress.planned_requests or 0) > 0 then
    share = math.max(share or 0, self.ended / progress.planned_requests)
    local pace = self.window.ended_per_s or 0
    if pace > 0 then
      left_s = math.min(left_s or math.huge, (progress.planned_requests - self.ended) / pace)
    end
  end
  return share and math.min(math.max(share, 0), 1), left_s and math.max(left_s, 0)
end

local recent = {}

---@return report.Recent
function recent.new()
  local window, trends = { amounts_per_s = {} }, { sent = {}, tokens = {}, amounts = {} }
  for _, name in ipairs(LATENCIES) do
    window[name], trends[name] = {}, {}
  end
  local progress = { now_s = 0, in_flight = 0, backlog = 0, sent = 0 }
  return setmetatable({
    progress = progress,
    per_frame = 1,
    ok = 0,
    failed = 0,
    ended = 0,
    causes = causes.new(),
    latest_causes = {},
    stages = {},
    server = {},
    window = window,
    soundness = soundness.new(),
    trends = trends,
    seconds = { new_second(progress) },
  }, Recent)
end

return recent
