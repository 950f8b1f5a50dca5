-- Turns the successive scrapes of one Prometheus endpoint into the values of `server` events.
local groups = require("benchlua.metrics.groups")
local lists = require("benchlua.util.lists")
local prometheus = require("benchlua.util.prometheus")
local server_counters = require("benchlua.metrics.server_counters")
local server_figures = require("benchlua.metrics.server_figures")
local server_series = require("benchlua.metrics.server_series")
local text = require("benchlua.util.text")

-- An endpoint that the user asked for and that has no metric we know shows this many of its own.
local MAX_UNASKED = 12
local RUNTIME_PREFIXES = { "go_", "process_", "promhttp_", "python_" }

---@class ServerReadings
---@field package names table<string, true> Prometheus names to record as they are
---@field package explore boolean whether to pick names from the first scrape, should it have none that we know
---@field package counters ServerCounters
---@field package rates table<string, true> the values so far that came from counters
local Readings = {}
Readings.__index = Readings

---@param metric ServerMetric
---@param name string of the figure
---@param where? table<string, string>
---@return number? value
---@return number? weight
local function value_of(metric, name, where)
  local parts = {}
  for _, series in ipairs(metric.series) do
    local wanted = groups.has_all(series.labels, where or {})
    if wanted and metric.counter and not series.rate then return nil end
    if wanted then parts[#parts + 1] = { value = series.rate or series.value } end
  end
  return server_figures.combine(name, parts)
end

---@param figure ServerFigure
---@param known table<string, ServerMetric> by the name that the figures use
---@return ServerReading? reading the first whose metrics are all there
local function reading_of(figure, known)
  for _, reading in ipairs(figure.from) do
    local complete = known[reading[1]] and known[reading.minus or reading[1]]
    for _, name in ipairs(reading.over or {}) do
      complete = complete and known[name]
    end
    if complete then return reading end
  end
end

---@param name string of the figure
---@param reading ServerReading
---@param known table<string, ServerMetric>
---@param span_s number since the scrape before
---@return number? value
---@return number? weight
local function read_figure(name, reading, known, span_s)
  if reading.over then
    local part, whole = value_of(known[reading[1]], reading[1]), 0
    for _, counter in ipairs(reading.over) do
      local rate = value_of(known[counter], counter)
      if not (part and rate) then return nil end
      whole = whole + rate
    end
    if whole > 0 then return part / whole, whole * span_s end
    return nil
  end
  local value, weight = value_of(known[reading[1]], name, reading.where)
  if value and reading.minus then value = math.max(0, value - value_of(known[reading.minus], name)) end
  return value and value * (reading.scale or 1), weight
end

---@package
---@param metrics table<string, prometheus.Metric>
function Readings:pick_names(metrics)
  self.explore = false
  local own = {}
  for _, name in ipairs(text.sorted_keys(metrics)) do
    if server_figures.metrics[name] or self.names[name] then return end
    local runtime = name:sub(-8) == "_created"
    for _, prefix in ipairs(RUNTIME_PREFIXES) do
      runtime = runtime or name:sub(1, #prefix) == prefix
    end
    if not runtime and #name <= 100 then own[#own + 1] = name end
  end
  for i = 1, math.min(#own, MAX_UNASKED) do
    self.names[own[i]] = true
  end
end

---@package
---@param metrics table<string, ServerMetric>
---@param span_s number
---@return Scrape
function Readings:read(metrics, span_s)
  local values, weights, known = {}, {}, {}
  for _, name in ipairs(text.sorted_keys(metrics)) do
    local usual = server_figures.metrics[name]
    if usual then known[usual] = metrics[usual] or metrics[name] end
    if self.names[name] then
      values[name], self.rates[name] = value_of(metrics[name], ""), metrics[name].counter or nil
    end
  end
  for _, figure in ipairs(server_figures.list) do
    local name, reading = figure.name, reading_of(figure, known)
    if reading then
      values[name], weights[name] = read_figure(name, reading, known, span_s)
      self.rates[name] = known[reading[1]].counter or nil
    end
  end
  for _, map in ipairs({ values, weights }) do
    for name, value in pairs(map) do
      map[name] = math.abs(value) < math.huge and tonumber(("%.9g"):format(value)) or nil
    end
  end
  return { values = values, weights = next(weights) and weights }
end

---Takes one scrape. Counters come out as rates a second, so the first scrape has none of them.
---@param body string
---@param at_s number
---@return Scrape? scrape nil if the body cannot be read
---@return string? remark why not, or what is wrong with the counters
function Readings:take(body, at_s)
  local function wanted(name)
    return server_figures.metrics[name] or self.names[name] or name == server_counters.STARTED
  end
  local parsed, why = prometheus.parse(body, function(name)
    return self.explore or wanted(name)
  end)
  if not parsed then return nil, why end
  if self.explore and next(parsed) then self:pick_names(parsed) end
  local metrics = {}
  for name, metric in pairs(parsed) do
    metrics[name] = wanted(name) and { counter = metric.counter, series = server_series.distinct(metric) }
      or nil
  end
  local span_s, remark = self.counters:add_rates(metrics, at_s)
  local scrape = self:read(metrics, span_s)
  scrape.withdrawn = self.counters.mixed and next(self.rates) and text.sorted_keys(self.rates) or nil
  for _, name in ipairs(scrape.withdrawn or {}) do
    scrape.values[name] = nil
  end
  return scrape, remark
end

local server_readings = {}

---@param names string[] Prometheus names to record beside the known figures, summed over their labels
---@param explore boolean
---@return ServerReadings
function server_readings.new(names, explore)
  local readings =
    { names = lists.set(names), explore = explore, rates = {}, counters = server_counters.new() }
  return setmetatable(readings, Readings)
end

return server_readings
