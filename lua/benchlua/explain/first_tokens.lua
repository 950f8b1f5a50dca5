-- Charges each part of the wait for a first token to its cause.
local admission = require("benchlua.explain.admission")
local split = require("benchlua.explain.waits").split

local M = {}

-- A wait is noticed when it is this many steps long. One that every request has is noticed by its share.
local NOTICED_STEPS, MIN_NOTICED_MS = 10, 50
local NOTICED_SHARE, MIN_SHARE_MS = 0.25, 20
-- A closed loop begins by sending all its requests at once, which says little about the server.
local OPENING_MS, OPENING_ALLOWANCE = 100, 3

---By chance, any request may wait while the engine is at its fullest. Under a cap, nearly all who wait do.
---@param waits explain.Waits
---@param least_ms number
---@return boolean capped
---@return boolean waited any did
local function shows_cap(waits, least_ms)
  local waited, while_full = 0, 0
  for _, wait in ipairs(waits) do
    if wait.idle_ms >= least_ms then
      waited, while_full = waited + 1, while_full + (wait.full and 1 or 0)
    end
  end
  return waited > 0 and while_full >= 0.6 * waited, waited > 0
end

---@param engine explain.Engine
---@param context explain.Context
---@param ledger explain.Ledger
function M.charge(engine, context, ledger)
  local waits, step, opening = split(engine, context), engine.steps.usual, math.huge
  local bar = math.max(NOTICED_STEPS * step, MIN_NOTICED_MS, waits.floor_ms - waits.round_trip_ms)
  local capped, waited = shows_cap(waits, bar / 2)
  local lacks_room = waited
    and not (capped or context.backlog)
    and admission.judge(engine).limit == "kv_cache"
  -- An engine that ran all the requests at once has no cap, so they can have queued only for their prefill.
  local has_room = engine.running.peak >= context.most_in_flight
  -- Requests queue because the KV cache is full, if the engine also had to preempt.
  local preempts = math.max(engine.preemptions, context.preemptions or 0) >= 2
  for _, request in ipairs(engine.requests) do
    opening = math.min(opening, request.sent + OPENING_MS)
  end

  local request, share_bar
  local function charge(cause, ms, least)
    ledger:charge(cause, "ttft", engine, request, ms, ms >= least)
  end
  local function charge_prefill(cause, ms, least)
    charge("cache_miss", ms * context.wasted, math.min(least, share_bar))
    charge(cause, ms * (1 - context.wasted), least)
  end
  for _, wait in ipairs(waits) do
    request = wait.request
    local ttft, told = request.first - request.sent, request.server_ms and request.server_ms.queue
    share_bar = math.max(MIN_SHARE_MS, NOTICED_SHARE * ttft)
    ledger:spend(request, "wait", ttft + request.held_ms)
    ledger:charge("client", "ttft_due", engine, request, request.held_ms, request.held_ms >= bar)
    charge("client", context.distorted and wait.noise_ms + request.lag_ms or 0, 2 * bar)
    charge("network", waits.round_trip_ms + request.upload_ms, share_bar)
    -- A prefill that stalls other streams is told as their stall, unless it breaks its own SLO.
    local stalls_others = engine.costs.token
      and engine.running:mean(request.first - request.own_ms, request.first) > 0.5
    local own_matters = not stalls_others or (context.missed[request.workload] or {}).wait
    charge_prefill("prefill", request.own_ms, own_matters and bar or math.huge)

    local rest = wait.behind_ms + wait.idle_ms
    local queued = told and told >= wait.idle_ms / 2
      or not told and (preempts or context.backlog or lacks_room or capped and wait.full)
    local passed_over = queued and wait.idle_ms > math.max(2 * step, rest / 4)
    if passed_over and has_room and not preempts then
      wait.behind_ms, wait.idle_ms, passed_over = rest, 0, false
    end
    if passed_over then
      ledger:note("queued_ms", rest)
      ledger:note("told_queued_ms", told or 0)
      charge(preempts and "preemption" or "queue", rest, bar)
    else
      local allowance = request.slotted and request.sent < opening and OPENING_ALLOWANCE or 1
      charge_prefill(context.overloaded and "queue" or "interference", wait.behind_ms, allowance * bar)
      -- Of a reply that is not streamed, slow decoding would look the same.
      if request.streamed or request.output <= 1 then
        charge("unknown", wait.idle_ms, math.max(2.5 * bar, 250))
      end
    end
  end
end

return M
