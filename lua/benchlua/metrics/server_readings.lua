-- Turns the successive scrapes of one Prometheus endpoint into the values of `server` events.
local prometheus = require("benchlua.util.prometheus")
local server_figures = require("benchlua.metrics.server_figures")
local text = require("benchlua.util.text")

-- An endpoint that the user asked for and that has no metric we know shows this many of its own.
local MAX_UNASKED = 12
local RUNTIME_PREFIXES = { "go_", "process_", "promhttp_", "python_" }

---Counting a series twice would double a figure. SGLang repeats its gauges for each priority beside
---their total, and DCGM repeats a GPU's power and temperature for each MIG slice or pod that shares it.
---@param metric prometheus.Metric
---@return number[]
local function distinct_values(metric)
  local values, seen = {}, {}
  local per_slice = metric.name:find("_FB_", 1, true)
  for _, sample in ipairs(metric.samples) do
    local gpu = metric.name:find("^DCGM_FI_DEV_") and prometheus.label(sample, "UUID")
    local key = gpu and gpu .. (per_slice and prometheus.label(sample, "GPU_I_ID") or "") or sample.labels
    local breakdown = metric.name:find("^sglang:") and (prometheus.label(sample, "priority") or "") ~= ""
    if not seen[key] and not breakdown then
      seen[key], values[#values + 1] = true, sample.value
    end
  end
  return values
end

---@param values number[]
---@param how "sum"|"mean"|"max"
---@return number?
local function combine(values, how)
  if #values == 0 then return nil end
  local sum, max = 0, -math.huge
  for _, value in ipairs(values) do
    sum, max = sum + value, math.max(max, value)
  end
  return how == "max" and max or how == "mean" and sum / #values or sum
end

---@class ServerReadings
---@field package names table<string, true> Prometheus names to record as they are
---@field package explore boolean whether to pick names from the first scrape, should it have none that we know
---@field package counters table<string, table<string, { value: number, at_s: number }>> by name and labels
---@field package before_s? number the last scrape that held any metric
local Readings = {}
Readings.__index = Readings

---@package
---@param metric prometheus.Metric
---@param how "sum"|"mean"|"max"
---@param at_s number
---@return number?
function Readings:value_of(metric, how, at_s)
  if not metric.counter then return combine(distinct_values(metric), how) end
  if not self.before_s or at_s <= self.before_s then return nil end
  -- As in Prometheus, a series that fell was reset, and it and a new series count from 0.
  local rate, known, new = 0, self.counters[metric.name] or {}, { value = 0, at_s = self.before_s }
  for _, sample in ipairs(metric.samples) do
    local last = known[sample.labels] or new
    rate = rate
      + (sample.value >= last.value and sample.value - last.value or sample.value) / (at_s - last.at_s)
  end
  return rate
end

---A series that a scrape lacks keeps its value, or its whole total would pass for growth when it is back.
---@package
---@param metrics table<string, prometheus.Metric>
---@param at_s number
function Readings:remember(metrics, at_s)
  for name, metric in pairs(metrics) do
    self.before_s, self.counters[name] = at_s, self.counters[name] or {}
    for _, sample in ipairs(metric.counter and metric.samples or {}) do
      self.counters[name][sample.labels] = { value = sample.value, at_s = at_s }
    end
  end
end

---@package
---@param figure ServerFigure
---@param metrics table<string, prometheus.Metric>
---@param at_s number
---@return number? value
---@return number? weight for a share, how much it is a share of
function Readings:figure(figure, metrics, at_s)
  for _, reading in ipairs(figure.from) do
    local metric, over = metrics[reading[1]], metrics[reading.over]
    if metric and (over or not reading.over) then
      local value = self:value_of(metric, figure.combine, at_s)
      local whole = over and self:value_of(over, "sum", at_s)
      if not value or (over and (whole or 0) <= 0) then return nil end
      return value / (whole or 1) * (reading.scale or 1),
        whole and whole * (at_s - (self.before_s or at_s - 1))
    end
  end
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

---Takes one scrape. Counters come out as rates a second, so the first scrape has none of them.
---@param body string
---@param at_s number
---@return table<string, number>? values
---@return string? why
---@return table<string, number>? weights
function Readings:take(body, at_s)
  local metrics, why = prometheus.parse(body, function(name)
    return self.explore or server_figures.metrics[name] or self.names[name]
  end)
  if not metrics then return nil, why end
  if self.explore and next(metrics) then self:pick_names(metrics) end
  local values, weights = {}, {}
  for name in pairs(self.names) do
    values[name] = metrics[name] and self:value_of(metrics[name], "sum", at_s)
  end
  for _, figure in ipairs(server_figures.list) do
    local value, weight = self:figure(figure, metrics, at_s)
    values[figure.name], weights[figure.name] = value or values[figure.name], weight
  end
  for _, map in ipairs({ values, weights }) do
    for name, value in pairs(map) do
      map[name] = math.abs(value) < math.huge and tonumber(("%.9g"):format(value)) or nil
    end
  end
  self:remember(metrics, at_s)
  return values, nil, next(weights) and weights
end

local server_readings = {}

---@param names string[] Prometheus names to record beside the known figures, summed over their labels
---@param explore boolean
---@return ServerReadings
function server_readings.new(names, explore)
  local readings = setmetatable({ names = {}, explore = explore, counters = {} }, Readings)
  for _, name in ipairs(names) do
    readings.names[name] = true
  end
  return readings
end

return server_readings
