-- vLLM's schedule, draw for draw: gamma gaps, stretched so that the last of N requests is due at N / rate.
local errors = require("benchlua.util.errors")
local schema = require("benchlua.util.schema")
local twister = require("benchlua.vllm.random.twister")

local M = {}

---@class VllmRamp
---@field strategy "linear"|"exponential"
---@field from number
---@field to number

local FIELDS = {
  burstiness = "any",
  ramp = "table",
  self_timed = "boolean",
  seed = { type = "integer", min = 0, max = 2 ^ 32 - 1 },
}
local RAMP_FIELDS = {
  strategy = { type = "string", default = "linear", one_of = { "linear", "exponential" } },
  from = { type = "number", min = 0, required = true },
  to = { type = "number", above = 0, required = true },
}

---vLLM also waits before its first request, where a scenario starts at once.
---@type table<function, number> seconds, by pattern
local first_gaps = setmetatable({}, { __mode = "k" })

---@param ramp VllmRamp
---@param index integer from 1
---@param count integer
---@return number
function M.ramp_rate(ramp, index, count)
  local progress = (index - 1) / math.max(count - 1, 1)
  if ramp.strategy == "linear" then return ramp.from + (ramp.to - ramp.from) * progress end
  return ramp.from * (ramp.to / ramp.from) ^ progress
end

---@param generator VllmTwister
---@param burstiness number
---@return number gap at a rate of 1
local function draw(generator, burstiness)
  return burstiness == math.huge and 1 or generator:gamma(burstiness) / burstiness
end

---@param options table
---@param ctx benchlua.ArrivalContext
---@return fun(index: integer): number seconds before that request; indexes come in order
local function gaps_at_rate(options, ctx)
  local seed, count, ramp = options.seed or ctx.seed % 2 ^ 32, ctx.requests, options.ramp
  if ramp and not count then errors.usage("vllm.arrivals: a ramp goes by count, so give load.requests") end
  local stretch = 1
  if count and not ramp then
    local rehearsal, sum = twister.numpy(seed), 0
    for _ = 1, count do
      sum = sum + draw(rehearsal, options.burstiness)
    end
    stretch = sum > 0 and count / sum or 1
  end
  local generator = twister.numpy(seed)
  return function(index)
    local gap = draw(generator, options.burstiness)
    if not ramp then return gap * stretch * ctx:mean_gap() end
    -- A ramp from 0 would wait for ever, so its first request goes at once.
    local rate = M.ramp_rate(ramp, index, count --[[@as integer]])
    return rate > 0 and gap / rate or 0
  end
end

---@param ctx benchlua.ArrivalContext
---@return fun(index: integer): number? seconds before that request; indexes come in order
local function gaps_of_trace(ctx)
  local last_s = 0
  return function(index)
    local item = ctx:item(index)
    if not item then return nil end
    if not item.at then errors.usage("vllm.arrivals: `self_timed` needs items with `at`") end
    local gap = math.max(0, item.at - last_s)
    last_s = last_s + gap
    return gap
  end
end

---@param given? { burstiness: number?, ramp: VllmRamp?, self_timed: boolean?, seed: integer? }
---@return fun(ctx: benchlua.ArrivalContext): number?
function M.new(given)
  local options = schema.check(given, FIELDS, "vllm.arrivals")
  options.burstiness = options.burstiness or 1
  options.ramp = options.ramp and schema.check(options.ramp, RAMP_FIELDS, "vllm.arrivals.ramp")
  if type(options.burstiness) ~= "number" or options.burstiness <= 0 then
    schema.refuse("vllm.arrivals", "burstiness", "`burstiness` must be above 0; math.huge gives even gaps")
  elseif options.ramp and options.ramp.strategy == "exponential" and options.ramp.from == 0 then
    schema.refuse("vllm.arrivals", "ramp", "an exponential ramp cannot rise from 0")
  end
  local gap_before
  local function pattern(ctx)
    if ctx.phase == "warmup" then return 0 end
    if ctx.index == 1 or not gap_before then
      gap_before = options.self_timed and gaps_of_trace(ctx) or gaps_at_rate(options, ctx)
      first_gaps[pattern] = gap_before(1)
    end
    return gap_before(ctx.index + 1)
  end
  return pattern
end

---@param pattern? function
---@return number seconds that vLLM would wait before the first request; known once the load is planned
function M.first_gap(pattern)
  return first_gaps[pattern or false] or 0
end

return M
