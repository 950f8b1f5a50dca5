-- What the live view knows: totals so far, and the last seconds in detail. Replies are seen as they end.
local causes = require("benchlua.metrics.causes")
local histogram = require("benchlua.report.histogram")

local PRECISION = 0.005
local WINDOW_S = 10
local TREND_POINTS = 60

---@class report.Progress
---@field now_s number
---@field in_flight integer
---@field backlog integer
---@field sent integer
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

---@class report.Recent
---@field progress report.Progress
---@field ok integer
---@field failed integer
---@field ended integer
---@field causes Causes
---@field latest_causes Cause[] the last few, newest first
---@field stages table<string, table> each workload's present `stage` event
---@field client? table the last `client` event, with `cpu_share`
---@field server table<string, number>
---@field window report.Window
---@field trends table<string, (number|false)[]> one point a second, oldest first
---@field private seconds table[] newest first
local Recent = {}
Recent.__index = Recent

local LATENCIES = { "ttft", "itl", "e2el", "lag" }

---@param start_s number
---@param sent_before integer
---@return table
local function new_second(start_s, sent_before)
  ---@type table<string, any>
  local second = { start_s = start_s, sent_before = sent_before, ended = 0, tokens = 0 }
  for _, name in ipairs(LATENCIES) do
    second[name] = histogram.new(PRECISION)
  end
  return second
end

---@private
---@param record table
function Recent:add_failure(record)
  self.failed = self.failed + 1
  local problem, latest = record.error or {}, self.latest_causes
  local cause = self.causes:add(problem.message, record.unsent and "unsent" or problem.kind, record.status)
  for _, shown in ipairs(latest) do
    if shown == cause then return end
  end
  table.insert(latest, 1, cause)
  latest[4] = nil
end

---@param seen Observation
function Recent:request(seen)
  local record, second = seen.record, self.seconds[1]
  self.ended, second.ended = self.ended + 1, second.ended + 1
  second.lag:add(record.lag_ms or 0)
  if not record.ok then
    if not record.cancelled then self:add_failure(record) end
    return
  end
  self.ok, second.tokens = self.ok + 1, second.tokens + (record.output_tokens or 0)
  if record.ttft_ms then second.ttft:add(record.ttft_ms) end
  if record.e2el_ms then second.e2el:add(record.e2el_ms) end
  local gaps_ms = record.itl_ms
  for i = 1, gaps_ms and #gaps_ms or 0 do
    second.itl:add(gaps_ms[i])
  end
end

---@param event table
function Recent:event(event)
  if event.type == "stage" then
    self.stages[event.workload or "default"] = event
  elseif event.type == "server" then
    for name, value in pairs(event.values) do
      self.server[name] = value
    end
  elseif event.type == "client" then
    local before = self.client or { at_s = 0, cpu_s = 0 }
    if event.at_s - before.at_s < 0.5 then return end
    local cpu_share = (event.cpu_s - before.cpu_s) / (event.at_s - before.at_s)
    self.client = setmetatable({ cpu_share = cpu_share >= 0 and cpu_share or nil }, { __index = event })
  end
end

---@private
---@return report.Window
function Recent:measure()
  local oldest, ended, tokens, window = self.seconds[#self.seconds], 0, 0, {}
  for _, name in ipairs(LATENCIES) do
    local all = histogram.new(PRECISION)
    for _, second in ipairs(self.seconds) do
      all:merge(second[name])
    end
    window[name] = all:quantiles({ 0.5, 0.99 })
  end
  for _, second in ipairs(self.seconds) do
    ended, tokens = ended + second.ended, tokens + second.tokens
  end
  local span_s = self.progress.now_s - oldest.start_s
  window.sent_per_s = (self.progress.sent - oldest.sent_before) / span_s
  window.ended_per_s, window.tokens_per_s = ended / span_s, tokens / span_s
  return window
end

---@param progress report.Progress
function Recent:tick(progress)
  self.progress = progress
  local second = self.seconds[1]
  local span_s = progress.now_s - second.start_s
  if span_s < 0.95 then return end
  self.window = self:measure()
  local points = { sent = (progress.sent - second.sent_before) / span_s, tokens = second.tokens / span_s }
  for _, name in ipairs(LATENCIES) do
    points[name] = second[name]:quantiles({ 0.5 })[1]
  end
  for name, trend in pairs(self.trends) do
    trend[#trend + 1] = points[name] or false
    if #trend > TREND_POINTS then table.remove(trend, 1) end
  end
  table.insert(self.seconds, 1, new_second(progress.now_s, progress.sent))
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
  return setmetatable({
    progress = { now_s = 0, in_flight = 0, backlog = 0, sent = 0 },
    ok = 0,
    failed = 0,
    ended = 0,
    causes = causes.new(),
    latest_causes = {},
    stages = {},
    server = {},
    window = { ttft = {}, itl = {}, e2el = {}, lag = {} },
    trends = { sent = {}, tokens = {}, ttft = {}, itl = {}, e2el = {} },
    seconds = { new_second(0, 0) },
  }, Recent)
end

return recent
