-- Finds a backlog that keeps growing, whether it waits for a slot here or inside the server.
--
-- Neither sign is enough alone. Requests in the system also grow while a run fills up or a rate
-- ramps, and latency also steps up with a new stage. So each stage is judged by itself, and is
-- overloaded when both climb to its end, by more than chance explains.
local format = require("benchlua.metrics.format")
local timeline = require("benchlua.native.timeline")

local M = {}

local MAX_STAGES = 256
local BINS = 1024
local MIN_REQUESTS = 8
-- A ramp may cross the server's capacity late, so the end of a stage is also looked at alone.
local WINDOWS = { 1, 1 / 2, 1 / 4 }
local MIN_LATENCY_FACTOR = 1.5
local MIN_LATENCY_SLOPE = 0.02 -- seconds gained each second: a server 2% short of the rate
local MIN_STANDARD_ERRORS = 3

---Scheduled requests of one stage by time. Latencies count from the due time, and are filed under it.
---@class StageHistory
---@field name? string
---@field count integer
---@field first_s number
---@field last_s number
---@field [string] Timeline

---@class OverloadWatch
---@field reason? string why the run was stopped as overloaded, if it was
---@field private workloads table<string, table<string, StageHistory>>
---@field private count integer
local Watch = {}
Watch.__index = Watch

---@return OverloadWatch
function M.new()
  return setmetatable({ workloads = {}, count = 0 }, Watch)
end

---@param workload string
---@param name string?
---@return StageHistory?
function Watch:history(workload, name)
  local stages = self.workloads[workload]
  local history = stages and stages[name or ""]
  if history or self.count == MAX_STAGES then return history end
  ---@type table<string, any>
  history = { name = name, count = 0, first_s = math.huge, last_s = -math.huge }
  for _, key in ipairs({ "due", "ended", "lost", "start", "start_squared", "whole", "whole_squared" }) do
    history[key] = timeline.new(BINS)
  end
  self.workloads[workload], self.count = stages or {}, self.count + 1
  self.workloads[workload][name or ""] = history
  return history
end

---@param seen Observation a measured request with a schedule
function Watch:add(seen)
  local record = seen.record
  local history = self:history(seen.workload, record.tags and record.tags.stage)
  if not history then return end
  -- The client's own lag is the verdict's business: it must not be blamed on the server.
  local due_s = record.due_s + (record.lag_ms or 0) / 1000
  local whole_s = record.end_s - due_s
  local start_s = record.ok and seen.first_content_s - due_s or whole_s
  history.count = history.count + 1
  history.first_s, history.last_s = math.min(history.first_s, due_s), math.max(history.last_s, due_s)
  history.due:add(due_s, 1)
  history.ended:add(record.end_s, 1)
  history.start:add(due_s, start_s)
  history.start_squared:add(due_s, start_s * start_s)
  history.whole:add(due_s, whole_s)
  history.whole_squared:add(due_s, whole_s * whole_s)
  if seen.lost then history.lost:add(due_s, 1) end
end

---The mean number of requests that were due and had not ended.
---@param history StageHistory
---@param from_s number
---@param to_s number
---@return number
local function mean_backlog(history, from_s, to_s)
  local points, sum = 16, 0
  for i = 1, points do
    local time_s = from_s + (to_s - from_s) * (i - 0.5) / points
    sum = sum + history.due:sum(-math.huge, time_s) - history.ended:sum(-math.huge, time_s)
  end
  return sum / points
end

---How far chance alone moves a queue: the square root of the arrivals, less if they are even.
---@param history StageHistory
---@return number requests
local function chance_backlog(history)
  local slices = math.max(2, math.min(64, math.floor(history.count / 8)))
  local width_s = (history.last_s - history.first_s) / slices
  local squares, previous = 0, nil
  for i = 1, slices do
    local count = history.due:sum(history.first_s + (i - 1) * width_s, history.first_s + i * width_s)
    -- Differences of neighbours, so that a ramp does not pass for burstiness.
    squares, previous = squares + (count - (previous or count)) ^ 2, count
  end
  local arrival_variance = squares / 2 * slices / (slices - 1)
  return math.max(3, math.sqrt(arrival_variance + 0.1 * history.count))
end

---@param history StageHistory
---@param from_s number
---@return number? first the mean backlog in the window's first quarter, if it kept growing
---@return number? last
local function backlog_growth(history, from_s)
  local quarter_s, means = (history.last_s - from_s) / 4, {}
  for i = 1, 4 do
    means[i] = mean_backlog(history, from_s + (i - 1) * quarter_s, from_s + i * quarter_s)
  end
  local growth = means[4] - means[1]
  for i = 2, 4 do
    if means[i] - means[i - 1] < 0.1 * growth then return nil end
  end
  if growth < chance_backlog(history) then return nil end
  return means[1], means[4]
end

---@param history StageHistory
---@param signal "start"|"whole"
---@param from_s number
---@param to_s number
---@return { mean_s: number, variance_of_mean: number }
local function latency(history, signal, from_s, to_s)
  local count = math.max(history.due:sum(from_s, to_s), 1e-9)
  local mean_s = history[signal]:sum(from_s, to_s) / count
  local variance = math.max(0, history[signal .. "_squared"]:sum(from_s, to_s) / count - mean_s ^ 2)
  return { mean_s = mean_s, variance_of_mean = variance / count }
end

---Compares the window's start with its whole second half, because a server that shares itself
---among all comers speeds up again for the last ones, once arrivals stop.
---@param history StageHistory
---@param from_s number
---@return boolean
local function latency_grew(history, from_s)
  local span_s = history.last_s - from_s
  local early_end_s, late_start_s = from_s + span_s / 8, from_s + span_s / 2
  local early_count, late_count =
    history.due:sum(from_s, early_end_s), history.due:sum(late_start_s, math.huge)
  if history.lost:sum(late_start_s, math.huge) >= 0.1 * late_count then return true end
  -- A server that slows in step with a rising rate still keeps up with it.
  local rate_factor = late_count / math.max(4 * early_count, 1)
  for _, signal in ipairs({ "start", "whole" }) do
    local early = latency(history, signal, from_s, early_end_s)
    local late = latency(history, signal, late_start_s, math.huge)
    local gained_s = late.mean_s - early.mean_s
    if
      late.mean_s >= early.mean_s * math.max(MIN_LATENCY_FACTOR, rate_factor)
      and gained_s >= MIN_LATENCY_SLOPE * span_s * 11 / 16 -- the time between the two parts' middles
      and gained_s >= MIN_STANDARD_ERRORS * math.sqrt(early.variance_of_mean + late.variance_of_mean)
    then
      return true
    end
  end
  return false
end

---@param history StageHistory
---@return string? what grew, if the stage was overloaded
local function judge(history)
  if history.count < MIN_REQUESTS or history.last_s <= history.first_s then return nil end
  for _, window in ipairs(WINDOWS) do
    local from_s = history.last_s - (history.last_s - history.first_s) * window
    local first, last
    if latency_grew(history, from_s) then -- the cheaper of the two signs
      first, last = backlog_growth(history, from_s)
    end
    if first and last then
      return ("open requests kept growing, from about %s to %s, and latency with them"):format(
        format.count(math.floor(first + 0.5)),
        format.count(math.floor(last + 0.5))
      )
    end
  end
  return nil
end

---@param history StageHistory
---@param from number share of the stage
---@param to number
---@return number
local function mean_latency_s(history, from, to)
  local span_s = history.last_s - history.first_s
  local to_s = to == 1 and math.huge or history.first_s + to * span_s
  return latency(history, "whole", history.first_s + from * span_s, to_s).mean_s
end

---@param overloaded StageHistory
---@param final StageHistory the workload's last stage
---@return boolean
local function recovered(overloaded, final)
  local halfway_s = (mean_latency_s(overloaded, 0, 1 / 8) + mean_latency_s(overloaded, 3 / 4, 1)) / 2
  return final ~= overloaded and mean_latency_s(final, 3 / 4, 1) < halfway_s
end

---@return { workload: string, history: StageHistory, final: StageHistory }[] in order of time
function Watch:stages()
  local list = {}
  for workload, stages in pairs(self.workloads) do
    local final
    for _, history in pairs(stages) do
      if not final or history.last_s > final.last_s then final = history end
    end
    for _, history in pairs(stages) do
      list[#list + 1] = { workload = workload, history = history, final = final }
    end
  end
  table.sort(list, function(a, b)
    if a.history.first_s ~= b.history.first_s then return a.history.first_s < b.history.first_s end
    return a.workload .. (a.history.name or "") < b.workload .. (b.history.name or "")
  end)
  return list
end

---@return string? reason why the run is overloaded
---@return string[] passed overloads from which a later stage recovered
function Watch:describe()
  local reason, passed = self.reason, {}
  for _, stage in ipairs(self:stages()) do
    local growth = judge(stage.history)
    if growth then
      local place = (stage.workload ~= "default" and " of workload " .. stage.workload or "")
      place = (stage.history.name and "stage " .. stage.history.name or "the run") .. place
      if recovered(stage.history, stage.final) then
        passed[#passed + 1] = ("During %s, %s. The server caught up later."):format(place, growth)
      else
        reason = reason or ("During %s, %s."):format(place, growth)
      end
    end
  end
  return reason, passed
end

return M
