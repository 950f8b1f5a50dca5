-- From one setting's capacity to the fleet that serves a demand, and its cost.
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")
local sizing = require("benchlua.studies.sizing")

local M = {}

---@class Fleet an entry of `plans`
---@field params table<string, any>
---@field capacity? number this and the figures below are absent if no rate passed
---@field low? number
---@field high? number absent if no limit was found
---@field replicas? integer
---@field gpus? number
---@field cost_per_hour? number
---@field cost_per_m_output? number
---@field joules_per_output_token? number at the capacity
---@field headroom? number by how much the demand can grow before it reaches the fleet's capacity, at `low`
---@field result "best"|"tie"|"slower"|"dropped"|"failed"
---@field fails_at? number the lowest rate that failed
---@field why? string
---@field server_log? string[] its last lines, if it did not start or died
---@field dir? string the run that shows its capacity

-- stylua: ignore
local shape = json.shape({
  "params", "capacity", "low", "high", "replicas", "cost_per_hour", "cost_per_m_output", "gpus", "headroom",
  "joules_per_output_token", "result", "fails_at", "why", "dir",
})

---@param plan FleetPlan
---@param rate number what one replica can take
---@return integer
local function replicas_at(plan, rate)
  return math.max(1, math.ceil(plan.demand * (1 + plan.headroom) / rate - 1e-9))
end

---@param setting Sizing
---@return number what a replica costs, in whatever is known: money, GPUs or replicas
function M.weight(setting)
  return setting.price or setting.gpus or 1
end

---@class Bid
---@field cost number of the fleet
---@field value number capacity for the money

---@param plan FleetPlan
---@param setting Sizing
---@param rate number its capacity
---@param safe_rate? number what its replicas are counted by; default: `rate`
---@return Bid
function M.bid(plan, setting, rate, safe_rate)
  local weight = M.weight(setting)
  return { cost = replicas_at(plan, safe_rate or rate) * weight, value = rate / weight }
end

---The cheaper fleet wins. Of two that cost the same, the one with more to spare does.
---@param a Bid
---@param b Bid
---@return boolean
function M.beats(a, b)
  if math.abs(a.cost - b.cost) > 1e-9 * a.cost then return a.cost < b.cost end
  return a.value > b.value
end

---@param value number?
---@return number?
local function three_digits(value)
  return value and tonumber(("%.3g"):format(value))
end

---@param size Size one with a capacity
---@return number what its replicas are counted by
function M.low(size)
  return math.min((assert(size.capacity)), (assert(three_digits(size.low))))
end

---@param plan FleetPlan
---@param setting Sizing
---@param size Size
---@return Fleet without its `result`
function M.of(plan, setting, size)
  local fleet, failed = shape({ params = setting.params }), size.failed
  fleet.fails_at, fleet.why = failed and failed.params.rate, size.why
  fleet.server_log = failed and (failed.summary.server_failure or {}).log
  if not size.passed then return fleet end
  local summary = size.passed.summary
  fleet.capacity, fleet.dir = size.capacity, size.passed.dir
  fleet.low, fleet.high = M.low(size), three_digits(size.high)
  fleet.replicas = replicas_at(plan, fleet.low)
  fleet.gpus = setting.gpus and setting.gpus * fleet.replicas
  fleet.headroom = numbers.tidy(fleet.replicas * fleet.low / plan.demand - 1)
  fleet.joules_per_output_token = summary.energy and summary.energy.joules_per_output_token
  local runs_an_hour = plan.demand * 3600 / sizing.arrivals(summary)
  -- A hosted API charges for the tokens, however many replicas serve them.
  local cost = setting.price and setting.price * fleet.replicas
    or summary.cost and summary.cost * runs_an_hour
  fleet.cost_per_hour = cost and numbers.tidy(cost)
  fleet.cost_per_m_output = numbers.ratio(cost, (summary.tokens.output or 0) * runs_an_hour / 1e6)
  return fleet
end

return M
