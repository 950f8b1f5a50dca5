-- Splits the time between each stream's tokens among the causes.
local engines = require("benchlua.explain.engine")
local fit = require("benchlua.explain.fit")
local series = require("benchlua.explain.series")

local M = {}

---@class explain.SlowStep
---@field from number
---@field to number
---@field prefill_ms number what others' prompts added to it
---@field other_ms number what else did, if that alone makes a stall
---@field stall boolean

---@param engine explain.Engine
---@return explain.SlowStep[] in order of time
function M.slow_steps(engine)
  local steps, cost, stall_ms, explained, slow =
    engine.steps, engine.costs.token, engines.stall_ms(engine), {}, {}
  for _, prefill in ipairs(cost and engine.prefills or {}) do
    -- Prompts get the blame only for about as much as their tokens cost.
    local share = math.min(1, 1.5 * cost * prefill.tokens / math.max(prefill.extra_ms, 1e-3))
    for i = prefill.first, prefill.last do
      explained[i] = share
    end
  end
  for i = 1, #steps.to do
    if explained[i] or steps.to[i] - steps.from[i] > stall_ms then
      local extra = math.max(0, fit.extra_ms(engine, i))
      local prefill_ms = extra * (explained[i] or 0)
      local other_ms = extra - prefill_ms >= stall_ms and extra - prefill_ms or 0
      slow[#slow + 1] = {
        from = steps.from[i],
        to = steps.to[i],
        prefill_ms = prefill_ms,
        other_ms = other_ms,
        stall = extra >= stall_ms,
      }
    end
  end
  return slow
end

---@param request explain.Request
---@param time number
---@return boolean
local function is_paused(request, time)
  return request.pauses ~= nil and series.rank(request.pauses, time) % 2 == 1
end

---@param engine explain.Engine
---@param slow explain.SlowStep[]
---@param context explain.Context
---@param ledger explain.Ledger
function M.charge(engine, slow, context, ledger)
  local sample, costs, stall_ms, middles = engine.sample, engine.costs, engines.stall_ms(engine), {}
  local url = engine.url
  local remote = not (url:find("//127%.") or url:find("//localhost") or url:find("//%[::1%]"))
  for i, step in ipairs(slow) do
    middles[i] = (step.from + step.to) / 2
  end
  local function charge_request(request, span)
    local function charge(cause, figure, ms, noticed)
      ledger:charge(cause, figure, engine, request, ms, noticed)
    end
    local prefill_ms, other_ms, paused_ms, longest_prefill, longest_other = 0, 0, 0, 0, 0
    for i = series.rank(middles, request.first) + 1, series.rank(middles, request.last) do
      local step = slow[i]
      if not is_paused(request, middles[i]) then
        prefill_ms, longest_prefill = prefill_ms + step.prefill_ms, math.max(longest_prefill, step.prefill_ms)
        other_ms, longest_other = other_ms + step.other_ms, math.max(longest_other, step.other_ms)
      end
    end
    for i = 1, request.pauses and #request.pauses or 0, 2 do
      paused_ms = paused_ms + sample:covered(request.pauses[i], request.pauses[i + 1])
    end
    ledger:spend(request, "stream", span)
    charge("preemption", "itl", paused_ms, paused_ms >= stall_ms)
    charge("network", "itl", remote and engine.delayed[request] or 0, true)
    charge("cache_miss", "itl", prefill_ms * context.wasted, longest_prefill * context.wasted >= stall_ms)
    local needed = 1 - context.wasted
    charge("interference", "itl", prefill_ms * needed, longest_prefill * needed >= stall_ms)
    local ours = context.distorted and request.error_ms >= longest_other / 2
    charge(ours and "client" or "unknown", "itl", other_ms, longest_other >= math.max(2.5 * stall_ms, 250))
    local crowd = costs.stream * math.max(0, engine.running:mean(request.first, request.last) - 1)
    local decoding = span - prefill_ms - other_ms - paused_ms
    if crowd > 0 then
      charge("batch", "tpot", decoding * crowd / (costs.step + costs.stream + crowd), false)
    end
  end
  for _, request in ipairs(engine.requests) do
    local span = sample:covered(request.first, request.last)
    if request.counts and span > 0 then charge_request(request, span) end
  end
end

return M
