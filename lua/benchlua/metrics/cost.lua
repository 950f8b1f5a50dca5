-- What a run cost: its servers by the hour, and hosted APIs by the token.
local numbers = require("benchlua.metrics.numbers")

local M = {}

---@param tokens table the `tokens` of a summary, or of one of its groups
---@param prices bl.Prices
---@return number
local function token_cost(tokens, prices)
  local cached = math.min(tokens.cached or 0, tokens.input)
  local input = (tokens.input - cached) * (prices.input or 0) + cached * (prices.cached or prices.input or 0)
  return (input + (tokens.output or 0) * (prices.output or 0)) / 1e6
end

---@param summary table gains `cost`, `cost_per_m_output` and `cost_per_m_total`
---@param scenario table as run.json holds it
function M.add(summary, scenario)
  local cost = scenario.cost_per_hour
    and summary.duration_s
    and scenario.cost_per_hour * summary.duration_s / 3600
  local by_target = summary.by_tag.target
  for name, target in pairs(scenario.targets or {}) do
    local group = by_target and by_target[name]
      or not next(scenario.targets, (next(scenario.targets))) and summary
    if target.prices and group then cost = (cost or 0) + token_cost(group.tokens, target.prices) end
  end
  local output = summary.tokens.output or 0
  summary.cost = numbers.tidy(cost)
  summary.cost_per_m_output = numbers.ratio(cost, output / 1e6)
  summary.cost_per_m_total = numbers.ratio(cost, (summary.tokens.input + output) / 1e6)
end

return M
