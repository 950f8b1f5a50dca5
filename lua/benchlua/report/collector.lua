-- Gathers what the charts need while records pass by, in bounded memory. Requests and events fill
-- separate stores, so a live run and a rebuild, which interleave them differently, give the same page.
local histogram = require("benchlua.native.histogram")
local lists = require("benchlua.util.lists")
local read_gaps = require("benchlua.explain.sample").read_gaps
local read = require("benchlua.results.read")
local slices = require("benchlua.report.slices")
local text = require("benchlua.util.text")
local traffic = require("benchlua.report.traffic")

local PRECISION = 0.002
local MAX_SAMPLE = 2000
local NONE = {}
local MAX_GAUGES = 64
local GOLDEN_RATIO = 0.6180339887498949

---@class report.Gauge a value that events report from time to time
---@field group "server"|"custom"|"client"
---@field name string
---@field source? string
---@field withdrawn? boolean its values proved to be false
---@field slices report.Slices each `{ count, sum, max }`

---@class report.Collector: report.Observer
---@field traffic report.Traffic warm-up included
---@field latency table<string, Histogram> of measured requests that succeeded
---@field sample table[] an even sample of all requests but the probe
---@field seen integer how many requests the sample stands for
---@field gauges report.Gauge[]
---@field pictures explain.Picture[] given when the run has been explained
---@field private share number of requests that the sample keeps
---@field private known table<string, report.Gauge>
local Collector = {}
Collector.__index = Collector

---Multiples of the golden ratio cover 0..1 evenly and never fall in step with a periodic workload.
---@private
---@param seen Observation
function Collector:sample_request(seen)
  self.seen = self.seen + 1
  local draw = self.seen * GOLDEN_RATIO % 1
  if draw >= self.share then return end
  local record = seen.record
  local gaps_ms = seen.ttft_ms and record.itl_ms or NONE
  local _, _, long_gaps = read_gaps(1000 * (seen.first_content_s or 0), gaps_ms)
  self.sample[#self.sample + 1] = {
    long_gaps = long_gaps,
    draw = draw,
    index = record.index,
    measured = seen.measured,
    outcome = seen.outcome == "unsent" and "failed" or seen.outcome,
    due_s = record.due_s,
    sent_s = record.sent_s,
    end_s = record.end_s,
    ttft_ms = record.ttft_ms,
    input_tokens = record.input_tokens,
    cached_tokens = record.cached_tokens,
    workload = record.tags and record.tags.workload,
  }
  if #self.sample > MAX_SAMPLE then self:halve_sample() end
end

---Apart from its caller, since the JIT compiles no function that makes a closure.
---@private
function Collector:halve_sample()
  self.share = self.share / 2
  self.sample = lists.map(self.sample, function(request)
    return request.draw < self.share and request
  end)
end

---@param seen Observation
function Collector:request(seen)
  self.traffic:add(seen)
  self:sample_request(seen)
  if not seen.measured then return end
  local latency = self.latency
  if seen.e2el_ms then latency.e2el:add(seen.e2el_ms) end
  if seen.ttft_ms then latency.ttft:add(seen.ttft_ms) end
  if seen.tpot_ms then latency.tpot:add(seen.tpot_ms) end
  latency.itl:add_all(seen.gaps_ms)
end

---@return table
local function new_readings()
  return { count = 0, sum = 0, max = -math.huge }
end

---@param into table
---@param from table
local function merge_readings(into, from)
  into.count, into.sum, into.max = into.count + from.count, into.sum + from.sum, math.max(into.max, from.max)
end

---@private
---@param group "server"|"custom"|"client"
---@param name string
---@param source string?
---@param at_s number
---@param value any
function Collector:read_gauge(group, name, source, at_s, value)
  if type(value) ~= "number" or value ~= value or math.abs(value) == math.huge or at_s < 0 then return end
  local key = group .. "\0" .. name .. "\0" .. (source or "")
  local gauge = self.known[key]
  if not gauge then
    if #self.gauges >= MAX_GAUGES then return end
    gauge = { group = group, name = name, source = source, slices = slices.new(new_readings, merge_readings) }
    self.known[key], self.gauges[#self.gauges + 1] = gauge, gauge
  end
  merge_readings(gauge.slices:at(at_s), { count = 1, sum = value, max = value })
end

---@param event table a line of events.jsonl
function Collector:event(event)
  local kind, at_s = event.type, event.at_s or 0
  if kind == "value" then
    self:read_gauge("custom", tostring(event.name), nil, at_s, event.value)
  elseif kind == "server" then
    for _, name in ipairs(text.sorted_keys(event.values or {})) do
      self:read_gauge("server", tostring(name), tostring(event.source), at_s, event.values[name])
    end
    for _, name in ipairs(event.withdrawn or {}) do
      local gauge = self.known["server\0" .. name .. "\0" .. tostring(event.source)]
      if gauge then gauge.withdrawn = true end
    end
  elseif kind == "client" then
    self:read_gauge("client", "loop_gap_max_ms", nil, at_s, event.loop_gap_max_ms)
  end
end

local collector = {}

---@return report.Collector
function collector.new()
  local latency = {}
  for _, name in ipairs({ "ttft", "tpot", "itl", "e2el" }) do
    latency[name] = histogram.new(PRECISION)
  end
  return setmetatable({
    traffic = traffic.new(),
    latency = latency,
    sample = {},
    seen = 0,
    share = 1,
    gauges = {},
    pictures = {},
    known = {},
  }, Collector)
end

---Reads run folders into one collector.
---@param dirs string[]
---@return report.Collector
function collector.read(dirs)
  local gathered = collector.new()
  for _, dir in ipairs(dirs) do
    read.observe(read.open(dir), { gathered })
  end
  return gathered
end

return collector
