-- Finds the requests that were slow because of where they went, or because of a proxy on their way back.
local UNEVEN = require("benchlua.explain.steps").UNEVEN
local series = require("benchlua.explain.series")

local M = {}

local MIN_REQUESTS, MIN_PACE_MS, MIN_WAIT_MS, MIN_HOLD_MS = 3, 2, 100, 20

---@class explain.Usual the median request of some
---@field count integer
---@field ttft number
---@field pace number

---@param requests explain.Request[]
---@return explain.Usual
local function usual_of(requests)
  local ttfts, paces = {}, {}
  for _, request in ipairs(requests) do
    ttfts[#ttfts + 1], paces[#paces + 1] = request.first - request.sent, request.pace
  end
  return { count = #ttfts, ttft = series.median(ttfts) or 0, pace = series.median(paces) or 0 }
end

---@class explain.Contrast
---@field slow explain.Usual
---@field fast explain.Usual
---@field requests explain.Request[] the slow ones
---@field fast_replica? string

---@param engine explain.Engine
---@return explain.Contrast
local function behind_balancer(engine)
  local slow, fast, border = {}, {}, math.sqrt(engine.pairs.fast_ms * engine.pairs.slow_ms)
  for _, request in ipairs(engine.requests) do
    table.insert((request.pace or 0) > border and slow or fast, request)
  end
  return { slow = usual_of(slow), fast = usual_of(fast), requests = slow }
end

---How an engine falls behind the best replica of its target. Behind a load balancer, the replicas are not
---named, and show as streams that ran side by side at different paces.
---@param engine explain.Engine
---@param all explain.Engine[]
---@return explain.Contrast?
function M.contrast(engine, all)
  if engine.pairs.slow_ms then return behind_balancer(engine) end
  if not engine.replica then return nil end
  local own = usual_of(engine.requests)
  for _, other in ipairs(own.count >= MIN_REQUESTS and all or {}) do
    local best = other.target == engine.target
      and #other.requests >= MIN_REQUESTS
      and usual_of(other.requests)
    local slower = best
      and best.pace > 0
      and own.pace >= math.max(UNEVEN * best.pace, best.pace + MIN_PACE_MS)
    local later = best and own.count >= 3 * MIN_REQUESTS and own.ttft >= 3 * best.ttft + MIN_WAIT_MS
    if best and (slower or later) then
      return { slow = own, fast = best, requests = engine.requests, fast_replica = other.replica }
    end
  end
  return nil
end

---@param engine explain.Engine
---@param contrast explain.Contrast
---@param ledger explain.Ledger
function M.charge(engine, contrast, ledger)
  local fast = contrast.fast
  for _, request in ipairs(contrast.requests) do
    if request.counts then
      local ttft, span = request.first - request.sent, request.last - request.first
      ledger:spend(request, "wait", ttft)
      ledger:spend(request, "stream", span)
      ledger:charge("replica", "ttft", engine, request, ttft - fast.ttft, ttft > fast.ttft + MIN_WAIT_MS)
      ledger:charge("replica", "tpot", engine, request, span - fast.pace * (request.frames - 1), true)
    end
  end
end

---A buffer holds the first token for about as long as it holds any block, or the whole reply.
---@param engine explain.Engine
---@param ledger explain.Ledger
function M.charge_buffering(engine, ledger)
  for _, request in ipairs(engine.requests) do
    if request.counts and request.buffered then
      local ttft, gaps, longest = request.first - request.sent, request.long_gaps or {}, 0
      for i = 1, #gaps, 2 do
        longest = math.max(longest, gaps[i + 1] - gaps[i])
      end
      local held = longest > ttft / 10 and math.min(longest, ttft) or ttft
      ledger:spend(request, "wait", ttft)
      ledger:charge("buffering", "ttft", engine, request, held, held >= MIN_HOLD_MS)
    end
  end
end

return M
