-- The load as it was asked for and achieved, and the rates while it was steady.
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")
local overlap = require("benchlua.native.overlap")
local quantities = require("benchlua.metrics.quantities")
local served = require("benchlua.metrics.served")
local timeline = require("benchlua.native.timeline")

local ratio, tidy = numbers.ratio, numbers.tidy

local M = {}

-- Arrivals that are all due within this time are one burst. The gaps between their sends time only the client.
local BURST_S = 0.001

local load_shape = json.shape({
  "scheduled",
  "asked_per_s",
  "planned_per_s",
  "achieved_per_s",
  "one_rate",
  "served",
  "stages",
})
local stage_shape = json.shape({ "workload", "name", "phase", "start_s", "rate", "concurrency" })
local steady_shape = json.shape({
  "start_s",
  "end_s",
  "duration_s",
  "requests_per_s",
  "output_tokens_per_s",
  "input_tokens_per_s",
  "total_tokens_per_s",
  "goodput_per_s",
})

---Some moments in time: how many, the first and the last.
---@class Span
---@field count integer
---@field first_s number
---@field last_s number

---@return Span
local function new_span()
  return { count = 0, first_s = math.huge, last_s = -math.huge }
end

---@param span Span
---@param time_s number
local function extend(span, time_s)
  span.count, span.first_s, span.last_s =
    span.count + 1, math.min(span.first_s, time_s), math.max(span.last_s, time_s)
end

---n moments have n - 1 gaps between them.
---@param span Span
---@return number?
local function rate_of(span)
  return ratio(span.count - 1, span.last_s - span.first_s)
end

---@class LoadMeter
---@field in_flight Overlap
---@field measuring_from_s? number the start of the first measured stage, once it is known
---@field private arrivals Span due times of all measured arrivals
---@field private scheduled Span due times of those with a schedule
---@field private sends Span send times of those with a schedule; the waves of a closed loop have no rate
---@field private last_due_s table<string, number> by workload, for those with a schedule
---@field private served ServedMeter
---@field private workloads table<string, table> as run.json describes them
---@field private stages table[]
---@field private stage_seen table<string, boolean>
---@field private amounts table<string, Timeline> of quantities, by the name of their rate
---@field private by_time table<string, Timeline> warm-up included, whose replies run into measurement
local Meter = {}
Meter.__index = Meter

---@param run table run.json
---@return LoadMeter
function M.new(run)
  return setmetatable({
    in_flight = overlap.new(),
    arrivals = new_span(),
    scheduled = new_span(),
    sends = new_span(),
    last_due_s = {},
    served = served.new(),
    workloads = (run.scenario or {}).workloads or {},
    stages = {},
    stage_seen = {},
    amounts = {},
    by_time = {
      ended = timeline.new(),
      good = timeline.new(),
      input = timeline.new(),
      warmup_output = timeline.new(),
    },
  }, Meter)
end

---A successful request of the warm-up or of measurement.
---@param seen Observation
function Meter:add_success(seen)
  local record, by_time = seen.record, self.by_time
  by_time.ended:add(record.end_s, 1)
  if seen.good then by_time.good:add(record.end_s, 1) end
  by_time.input:add(seen.first_content_s, record.input_tokens or 0)
  if not seen.measured then seen:add_output_to(by_time.warmup_output) end
  if not record.quantities then return end
  for _, quantity in ipairs(quantities.LIST) do
    local amount = record.quantities[quantity.name]
    if amount then
      self.amounts[quantity.rate] = self.amounts[quantity.rate] or timeline.new()
      self.amounts[quantity.rate]:add(record.end_s, amount)
    end
  end
end

---@param event table a measured session's
function Meter:add_session(event)
  local workload = (event.tags or {}).workload or next(self.workloads)
  if self.last_due_s[workload] and event.due_s and event.end_s then
    self.served:add_span(event.due_s, event.end_s)
  end
end

---@param seen Observation
function Meter:add_measured(seen)
  local record, workload = seen.record, seen.workload
  if record.sent_s then self.in_flight:add(record.sent_s, record.end_s) end
  if not seen.arrival then return end
  extend(self.arrivals, record.due_s)
  if record.pacing == "schedule" then
    if record.sent_s then extend(self.sends, record.sent_s) end
    extend(self.scheduled, record.due_s)
    self.served:add(seen, (self.workloads[workload] or {}).session)
    self.last_due_s[workload] = math.max(self.last_due_s[workload] or 0, record.due_s)
  end
end

---Every shard reports each stage; the first report stands.
---@param event table a `stage` event
function Meter:add_stage(event)
  local key = ("%s\0%s\0%s"):format(event.workload, event.name, event.phase)
  if event.shard and self.stage_seen[key] then return end
  self.stage_seen[key] = true
  local stage = stage_shape({ workload = event.workload, name = event.name, phase = event.phase })
  stage.start_s, stage.rate, stage.concurrency = event.start_s, event.rate, event.concurrency
  table.insert(self.stages, stage)
  if event.phase == "measure" then
    self.measuring_from_s = math.min(self.measuring_from_s or math.huge, event.start_s)
  end
end

---The measured stages' rates, each weighed by the time that it lasted.
---@return number?
function Meter:asked_per_s()
  local asked, ends_s, span = 0, {}, self.scheduled
  for i = #self.stages, 1, -1 do
    local stage = self.stages[i]
    local workload = stage.workload or "default"
    local end_s = math.min(ends_s[workload] or math.huge, self.last_due_s[workload] or -math.huge)
    local lasted_s = end_s - math.max(stage.start_s, span.first_s)
    if stage.phase == "measure" and lasted_s > 0 then
      if not stage.rate then return nil end
      asked = asked + stage.rate * lasted_s
    end
    ends_s[workload] = stage.start_s
  end
  return asked > 0 and ratio(asked, span.last_s - span.first_s) or nil
end

---@return string? name of a stage that is not measured, between two that are
function Meter:unmeasured_gap()
  local measuring, gaps = {}, {}
  for _, stage in ipairs(self.stages) do
    local workload = stage.workload or "default"
    if stage.phase == "measure" then
      if gaps[workload] then return gaps[workload] end
      measuring[workload] = true
    elseif measuring[workload] then
      gaps[workload] = stage.name or "in the middle"
    end
  end
end

---@return boolean whether each workload is measured at one fixed rate
function Meter:has_one_rate()
  local rates = {}
  for _, stage in ipairs(self.stages) do
    local workload = stage.workload or "default"
    if stage.phase == "measure" and self.last_due_s[workload] then
      if not stage.rate or (rates[workload] or stage.rate) ~= stage.rate then return false end
      rates[workload] = stage.rate
    end
  end
  return next(rates) ~= nil
end

---@param shards integer how many share the asked rate, if these records are one shard's
---@return table
function Meter:describe(shards)
  local one_rate = self:has_one_rate()
  local is_burst = self.scheduled.last_s - self.scheduled.first_s < BURST_S
  return load_shape({
    scheduled = self.scheduled.count > 0,
    asked_per_s = ratio(self:asked_per_s(), shards),
    planned_per_s = not is_burst and rate_of(self.scheduled) or nil,
    achieved_per_s = not is_burst and rate_of(self.sends) or nil,
    one_rate = one_rate,
    served = one_rate and self.served:describe() or nil,
    stages = json.array({ unpack(self.stages) }),
  })
end

---The rates from the end of warm-up to the last arrival, or nil if that is too short to be steady.
---@param measured RequestTally
---@param e2el_ms Distribution?
---@return table?
function Meter:steady(measured, e2el_ms)
  local from_s, to_s = self.arrivals.first_s, self.arrivals.last_s
  local duration_s = to_s - from_s
  if not e2el_ms or duration_s <= 0 or duration_s < 2 * e2el_ms.p50 / 1000 then return nil end
  local by_time = self.by_time
  local output = measured.output_by_time:sum(from_s, to_s) + by_time.warmup_output:sum(from_s, to_s)
  local input = by_time.input:sum(from_s, to_s)
  local steady = steady_shape({
    start_s = from_s,
    end_s = to_s,
    duration_s = tidy(duration_s),
    requests_per_s = ratio(by_time.ended:sum(from_s, to_s), duration_s),
    output_tokens_per_s = ratio(output, duration_s),
    input_tokens_per_s = ratio(input, duration_s),
    total_tokens_per_s = ratio(input + output, duration_s),
    goodput_per_s = measured.judged > 0 and ratio(by_time.good:sum(from_s, to_s), duration_s) or nil,
  })
  for rate, amounts in pairs(self.amounts) do
    steady[rate] = ratio(amounts:sum(from_s, to_s), duration_s)
  end
  return steady
end

return M
