-- What one run of a search says of its value. A short run can queue its excess and still meet a limit
-- on latency, so a rate is within capacity only if the server is seen to serve it.
local format = require("benchlua.metrics.format")

local M = {}

-- A mean is within so many of its standard errors 19 times in 20.
local Z = 2
-- In a run shorter than this many replies, the server is still filling its batch.
local SETTLED_REPLIES = 6
-- A server that lacks less than this is not seen to fall behind.
local MIN_SHORTFALL = 1.02
-- A rate this close to what a server did at its limit must be proven.
local NEAR_LIMIT = 1.15
-- No longer run will make up for a shortfall of this much.
local HOPELESS = 1.5

---@class Service what a run shows of the server's rate, in requests a second
---@field asked number
---@field offered number the rate at which its arrivals came
---@field requests integer
---@field behind boolean the server fell behind them
---@field service_s number the mean time of a request, apart from any queue
---@field queue_s number the mean time in a queue
---@field crowded? boolean its backlog was in its batch, not in a queue
---@field served? number this and the rest are nil if the run was too short to show them
---@field low? number the server can do at least this
---@field high? number it did at most this

---@class Judgement
---@field why? string the value is beyond the capacity
---@field blind? boolean the run was too short to say anything of the rate
---@field sure boolean no longer run is needed, or none is allowed
---@field low? number this and the rest are in the value's terms: the capacity is at least this
---@field high? number it is at most this
---@field guess? number where it probably is

---@param summary table
---@return number how much the lengths of prompts, replies or sessions vary: their deviation over their mean
local function variation_of(summary)
  local variation = 0
  for _, key in ipairs({ "input_tokens", "output_tokens", "session_time_ms" }) do
    local lengths = summary.metrics[key]
    if lengths and lengths.mean > 0 then variation = math.max(variation, lengths.std / lengths.mean) end
  end
  return variation
end

---@param metrics table
---@return number service_s how long a request or a session takes, apart from its time in a queue
---@return number queue_s
local function mean_times(metrics)
  local whole, first = metrics.session_time_ms or metrics.e2el_ms, metrics.ttft_ms or metrics.e2el_ms
  if not (whole and first) then return math.huge, 0 end
  return (whole.mean - first.mean + first.min) / 1000, (first.mean - first.min) / 1000
end

---@param summary table
---@return Service? nil unless the run has one fixed rate
local function service_of(summary)
  local load, served = summary.load, summary.load.served
  if not (load.one_rate and load.asked_per_s and load.planned_per_s) then return nil end
  local service = { asked = load.asked_per_s, offered = load.planned_per_s, behind = summary.overloaded }
  local variation = variation_of(summary)
  service.requests = summary.requests.sent
  service.service_s, service.queue_s = mean_times(summary.metrics)
  if served and served.duration_s >= SETTLED_REPLIES * (1 + variation) * service.service_s then
    -- A run's requests may be lighter or heavier than the dataset's.
    local luck = 1 + Z * variation / math.sqrt(served.requests)
    service.served, service.low, service.high = served.per_s, served.low / luck, served.high * luck
    service.behind = summary.overloaded
      or served.high * MIN_SHORTFALL < served.offered_per_s * (1 - summary.error_rate)
  end
  return service
end

---@param passed? { summary: table } the run that gave the answer
---@return string? warning if it cannot have shown whether the server keeps up
function M.too_short(passed)
  local service = passed and service_of(passed.summary)
  if not service or service.served then return nil end
  return "The runs were too short to show whether the server keeps up, so the answer and its interval may be too high. "
    .. "Raise --requests, --duration or --max-length."
end

---A server that admits everyone slows down instead, and serves more the fuller its batch is. If each
---reply slows the others alike, its capacity is what it served, over the share of a reply's time that
---the crowd added.
---@param service Service
---@param alone_s number the shortest service time of any run
local function allow_for_crowding(service, alone_s)
  local added_s = service.service_s - alone_s
  service.crowded = service.behind and service.served and added_s > service.queue_s and added_s > alone_s / 2
  if service.crowded then service.high = service.high * service.service_s / added_s end
end

---A server's speed may vary. What it did in one run proves nothing if, asked for as much in a longer
---one, it fell well behind.
---@param service Service
---@param behind Service[]
---@return boolean
local function was_lucky(service, behind)
  for _, other in ipairs(behind) do
    local asked_as_much = other.offered < service.low * NEAR_LIMIT
    local fell_short = other.high < service.low and other.high * NEAR_LIMIT < other.offered
    if other.requests > 2 * service.requests and asked_as_much and fell_short then return true end
  end
  return false
end

---@class Pool what all runs together show
---@field scale number a value over its rate
---@field proven number the highest rate that any run is sure to have served
---@field limit? Service the surest of the runs that served the most while behind
---@field agreed? boolean a second run that fell behind served as much

---Where the value is the rate, or a multiple of it, all runs measure one server with one workload.
---@param runs CapacityRun[]
---@param services table<CapacityRun, Service>
---@return Pool?
local function pool_of(runs, services)
  local pool, behind, alone_s = { proven = 0 }, {}, math.huge
  for _, run in ipairs(runs) do
    local service = services[run]
    if service then
      pool.scale = pool.scale or run.value / service.asked
      if math.abs(run.value / service.asked / pool.scale - 1) > 0.01 then return nil end
      alone_s = math.min(alone_s, service.service_s)
      behind[#behind + 1] = service.behind and service.served and service or nil
    end
  end
  for _, service in ipairs(behind) do
    allow_for_crowding(service, alone_s)
  end
  for _, service in pairs(services) do
    if service.low and was_lucky(service, behind) then service.low = nil end
    pool.proven = math.max(pool.proven, service.low or 0)
  end
  -- A burst can put a server behind that was idle before, so a run that served less than is proven says nothing.
  for _, service in ipairs(behind) do
    if service.low and service.high >= pool.proven then
      pool.agreed = pool.limit ~= nil
      if not pool.limit or service.low > pool.limit.low then pool.limit = service end
    end
  end
  return pool.scale and pool
end

---@param run CapacityRun
---@param service Service
---@param pool Pool
---@param range Range
---@return Judgement in requests a second
local function judge(run, service, pool, range)
  local asked, limit, slack = service.asked, pool.limit, 1 + range.precision
  -- From so many on, random arrivals come within half the precision of their rate.
  local ample = run.summary.requests.sent >= 3.6 / range.precision ^ 2 and (service.served or run.why)
  local still_filling = service.crowded and asked < service.high
  local longest = ample and not still_filling or run.length >= (range.max_length or 1)
  local proven = pool.proven * math.sqrt(slack) >= asked
  local beyond = pool.agreed and limit and asked > limit.high
  local unproven = longest and not proven and limit and limit.served < asked * NEAR_LIMIT
  local most = math.max(pool.proven, limit and limit.served or 0)
  local why = run.why
    or service.behind and asked > pool.proven and ("is served at only %s"):format(
      format.figure(service.served, "/s")
    )
    or limit
      and (beyond or unproven)
      and ("is %s the %s that the server served at its limit"):format(
        asked > most and "above" or "too close to",
        format.figure(most, "/s")
      )
  if why then
    local saturated = (service.behind or not run.why) and limit
    local hopeless = service.behind and (service.high or math.huge) * HOPELESS < asked
    return {
      why = why,
      sure = longest or beyond or hopeless or not service.behind and service.offered <= asked * slack,
      high = math.max(asked, saturated and saturated.high or service.offered),
      guess = saturated and saturated.served or nil,
    }
  end
  -- Thresholds were tried at the rate that came, not at the one asked.
  local tried = run.summary.thresholds[1] and service.offered or asked
  return {
    blind = not (service.served or longest),
    sure = longest or proven and tried * slack >= asked,
    low = math.min(asked, tried, pool.proven > 0 and pool.proven or asked),
  }
end

---@param range Range
---@param runs CapacityRun[]
---@return fun(run: CapacityRun): Judgement
function M.judge(range, runs)
  local services = {}
  for _, run in ipairs(runs) do
    services[run] = service_of(run.summary)
  end
  local pool = pool_of(runs, services)
  return function(run)
    local service = services[run]
    if not service then return { why = run.why, sure = true } end
    if pool then
      local judgement = judge(run, service, pool, range)
      for _, key in ipairs({ "low", "high", "guess" }) do
        judgement[key] = judgement[key] and judgement[key] * pool.scale
      end
      return judgement
    end
    -- The value changes the work, so the run has only itself to go by, and the arrivals that it had.
    service.asked =
      math.min(service.asked, run.summary.load.served and run.summary.load.served.offered_per_s or math.huge)
    local alone = judge(run, service, { scale = 1, proven = service.low or 0 }, range)
    return { why = alone.why, blind = alone.blind, sure = alone.sure }
  end
end

return M
