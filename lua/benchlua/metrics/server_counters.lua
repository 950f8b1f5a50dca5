-- Turns one endpoint's counters into rates. The difference of two readings is a rate only if one process
-- gave both, so this watches for restarts, and for a load balancer that passes scrapes to several replicas.
local M = {}

---The gauge by which most Prometheus clients tell one process from another.
M.STARTED = "process_start_time_seconds"

-- Between two scrapes, a counter may grow by this many times its usual step, or by this amount, and surprise nobody.
local ORDINARY_STEPS, ORDINARY_GROWTH = 4, 1000
-- Growth of this many times the ordinary is another process's total.
local LEAP = 250
-- No server restarts more often than this in one run and is still worth measuring.
local MAX_RESTARTS = 2

local REMARKS = {
  restart = "its counters began again from 0, so the server restarted during the run",
  leap = "a counter leapt as if another replica had answered, so that scrape gives no rate",
  mixed = "its counters jump up and down, so a load balancer is probably passing the scrapes to several replicas. "
    .. "Its rates are left out, and its gauges show one replica at a time. Scrape each replica with --scrape URL",
}

---@class CounterHistory
---@field value number
---@field at_s number
---@field rate number the last
---@field usual_rate number the highest that two scrapes in a row have shown
---@field before_restart? number its value then, until it has grown past that
---@field new? boolean it was not seen before

---@class ServerCounters
---@field mixed? boolean the readings come from several processes, and none of their rates is true
---@field private histories table<string, table<string, CounterHistory>> by metric and series. One that a
---scrape lacks is kept, or its whole total would pass for growth when it is back.
---@field private restarts integer
---@field private started? number
---@field private before_s? number the last scrape that held any metric
local Counters = {}
Counters.__index = Counters

---@return ServerCounters
function M.new()
  return setmetatable({ histories = {}, restarts = 0 }, Counters)
end

---@param last CounterHistory
---@param value number
---@param span_s number
---@param new_process boolean
---@return number? growth
---@return "restart"|"leap"|"mixed"|nil
local function growth_of(last, value, span_s, new_process)
  local ordinary = math.max(ORDINARY_STEPS * last.usual_rate * span_s, ORDINARY_GROWTH)
  if new_process or value < last.value then
    if value > math.min(ordinary, LEAP * ORDINARY_GROWTH) then return nil, "mixed" end
    return value, "restart"
  end
  local growth = value - last.value
  if growth > ordinary and value >= (last.before_restart or math.huge) then return nil, "mixed" end
  -- Without a usual pace, only a series that is new can be told to have leapt.
  if (last.usual_rate > 0 or last.new) and growth > LEAP * ordinary then return nil, "leap" end
  return growth
end

---Whether some series left as others came, as when each replica labels its own.
---@private
---@param histories table<string, CounterHistory>
---@param all ServerSeries[]
---@return boolean
function Counters:swapped(histories, all)
  local before, stayed = 0, 0
  for _, history in pairs(histories) do
    if history.at_s == self.before_s then before = before + 1 end
  end
  for _, series in ipairs(all) do
    if histories[series.key] and histories[series.key].at_s == self.before_s then stayed = stayed + 1 end
  end
  return stayed < before and stayed < #all
end

---@private
---@param name string
---@param all ServerSeries[]
---@param at_s number
---@param new_process boolean
---@param found table<string, true> gains what was odd
function Counters:follow(name, all, at_s, new_process, found)
  local histories = self.histories[name] or {}
  local swapped = self:swapped(histories, all)
  found.swap = found.swap or swapped or nil
  for _, series in ipairs(all) do
    -- A series appears when it first counts something, so a new one grew from 0.
    local last = histories[series.key]
      or { value = 0, at_s = self.before_s, rate = 0, usual_rate = 0, new = true }
    local growth, oddity
    if last.at_s and at_s > last.at_s and not swapped then
      growth, oddity = growth_of(last, series.value, at_s - last.at_s, new_process)
    end
    if oddity then found[oddity] = true end
    series.rate = growth and growth / (at_s - last.at_s)
    histories[series.key] = {
      value = series.value,
      at_s = at_s,
      rate = series.rate or 0,
      usual_rate = math.max(last.usual_rate, math.min(last.rate, series.rate or 0)),
      before_restart = oddity == "restart" and last.value
        or series.value < (last.before_restart or 0) and last.before_restart
        or nil,
    }
  end
  self.histories[name] = histories
end

---Sets `rate` on each series of a counter, where the two readings give one.
---@param metrics table<string, ServerMetric>
---@param at_s number
---@return number span_s since the scrape before
---@return string? remark for the user
function Counters:add_rates(metrics, at_s)
  local started = metrics[M.STARTED]
    and #metrics[M.STARTED].series == 1
    and metrics[M.STARTED].series[1].value
  local age = started and self.started and started - self.started or 0
  local found, span_s = { mixed = age < 0 or nil }, at_s - (self.before_s or at_s - 1)
  for name, metric in pairs(self.mixed and {} or metrics) do
    if metric.counter then self:follow(name, metric.series, at_s, age > 0, found) end
  end
  self.started, self.before_s = started or self.started, next(metrics) and at_s or self.before_s
  self.restarts = self.restarts + ((found.restart or found.swap) and 1 or 0)
  self.mixed = self.mixed or found.mixed or self.restarts > MAX_RESTARTS
  return span_s, REMARKS[self.mixed and "mixed" or found.restart and "restart" or found.leap and "leap"]
end

return M
