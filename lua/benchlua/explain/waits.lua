-- Splits each request's wait for its first token among the causes.
local series = require("benchlua.explain.series")

local M = {}

-- A wait is noticed when it is this many steps long, or when one cause is this share of the TTFT.
local NOTICED_STEPS, MIN_NOTICED_MS = 10, 50
local NOTICED_SHARE, MIN_SHARE_MS = 0.25, 20
local LONG_PROMPT = 1024
-- A closed loop begins by sending all its requests at once, which says little about the server.
local OPENING_MS, OPENING_ALLOWANCE = 100, 3

---Sets each request's `own_ms`: from the fitted cost, else by the server's word, else from a wait that
---nothing but a long prompt can explain.
---@param engine explain.Engine
---@param context explain.Context
local function time_prefills(engine, context)
  local step, cost, per_output = engine.steps.usual, engine.costs.own_token, math.huge
  for _, request in ipairs(engine.requests) do
    local ttft, told = request.first - request.sent, request.server_ms and request.server_ms.prefill
    local alone = engine.waiting:mean(request.sent, request.first) < 1.05
      and engine.running:at(request.sent) == 0
    local telling = request.streamed and (request.tokens >= LONG_PROMPT or context.wasted > 0)
    local own = cost and cost * request.tokens
      or told and (alone or telling) and told - 2 * step
      or alone and telling and ttft - 2 * step - (context.round_trips_ms[engine.target] or 0)
    request.own_ms = math.max(0, math.min(own or 0, ttft))
    if request.served and not request.streamed and request.output > 1 then
      per_output = math.min(per_output, (ttft - request.own_ms) / request.output)
    end
  end
  return per_output < math.huge and per_output or 0
end

---The time that every request spends on the way. A connection takes one round trip to open, or three with
---TLS. Behind a local tunnel it opens at once, and the time for the list of models tells instead.
---@param engine explain.Engine
---@param context explain.Context
---@param floor number the shortest wait, without prefill
---@return number ms
local function round_trip(engine, context, floor)
  local connect, outside = math.huge, math.huge
  for _, request in ipairs(engine.requests) do
    local told = request.server_ms
    connect = math.min(connect, request.connect_ms or math.huge)
    if request.streamed and told and told.queue and told.prefill then
      outside = math.min(outside, request.first - request.sent - told.queue - told.prefill)
    end
  end
  local url = (context.targets[engine.target] or {}).url or ""
  connect = connect / (url:find("^https") and 3 or 1)
  local measured = connect >= 1 and connect < math.huge and connect
    or context.round_trips_ms[engine.target]
    or 0
  return math.max(0, math.min(measured, outside, floor - engine.costs.step))
end

---@param engine explain.Engine
---@param request explain.Request
---@param context explain.Context
---@param from number
---@param idle_ms number the part of its wait in which no prompt was computed
---@param admitted explain.Series
---@return boolean
local function was_queued(engine, request, context, from, idle_ms, admitted)
  local told = request.server_ms and request.server_ms.queue
  if told then return told >= idle_ms / 2 end
  if context.backlog then return true end
  -- The engine was as full as it ever got, and others had come first.
  local most = engine.running.peak
  local ahead = engine.running:at(from) + engine.waiting:at(from) - 1
  return most > 0
    and ahead >= 0.85 * most
    and admitted:mean(from, request.first - request.own_ms) >= 0.85 * most
end

---@param engine explain.Engine
---@param context explain.Context
---@param ledger explain.Ledger
function M.charge(engine, context, ledger)
  local step, per_output = engine.steps.usual, time_prefills(engine, context)
  local floor, opening = math.huge, math.huge
  local function unexplained(request)
    return request.first
      - request.sent
      - request.own_ms
      - (request.streamed and 0 or per_output * request.output)
  end
  for _, request in ipairs(engine.requests) do
    if request.served then floor = math.min(floor, math.max(0, unexplained(request))) end
    opening = math.min(opening, request.sent + OPENING_MS)
  end
  floor = floor < math.huge and floor or 0
  local network_ms = round_trip(engine, context, floor)
  local bar = math.max(NOTICED_STEPS * step, MIN_NOTICED_MS, floor - network_ms)
  local shares_steps = engine.costs.token or not engine.prefill_seen
  local prefilling = series.of(function(add)
    for _, request in ipairs(shares_steps and engine.requests or {}) do
      add(request.first - request.own_ms, request.first)
    end
  end)
  local admitted = series.of(function(add)
    for _, request in ipairs(engine.requests) do
      if request.streamed then add(request.first - request.own_ms - floor, request.last) end
    end
  end)
  -- Requests queue because the KV cache is full, if the engine also had to preempt.
  local queue = (engine.preemptions >= 2 or (context.preemptions or 0) >= 2) and "preemption" or "queue"

  local function charge_request(request, from)
    local ttft = request.first - request.sent
    local share_bar = math.max(MIN_SHARE_MS, NOTICED_SHARE * ttft)
    local function charge(cause, ms, noticed)
      ledger:charge(cause, "ttft", engine, request, ms, noticed)
    end
    local function charge_prefill(cause, ms, least)
      local wasted = ms * context.wasted
      charge("cache_miss", wasted, wasted >= math.min(least, share_bar))
      charge(cause, ms - wasted, ms - wasted >= least)
    end
    ledger:spend(request, "wait", ttft + request.held_ms)
    ledger:charge("client", "ttft_due", engine, request, request.held_ms, request.held_ms >= bar)
    charge("network", network_ms + request.upload_ms, network_ms + request.upload_ms >= share_bar)
    -- A prefill that stalls other streams is told as their stall, unless it breaks its own SLO.
    local stalls_others = engine.costs.token
      and engine.running:mean(request.first - request.own_ms, request.first) > 0.5
    local own_matters = not stalls_others or (context.missed[request.workload] or {}).wait
    charge_prefill("prefill", request.own_ms, own_matters and bar or math.huge)

    local rest = unexplained(request) - floor - step - request.upload_ms
    local noise = context.distorted and math.max(0, math.min(rest, request.error_ms)) or 0
    local lag = context.distorted and request.lag_ms or 0
    charge("client", noise + lag, noise + lag >= bar)
    rest = rest - noise
    if rest <= 0 then return end
    local others = prefilling:mean(from, request.first) * ttft - (shares_steps and request.own_ms or 0)
    local behind = math.max(0, math.min(rest, 1.2 * others))
    local idle = rest - behind
    if idle > math.max(2 * step, rest / 4) and was_queued(engine, request, context, from, idle, admitted) then
      ledger:note("queued_ms", rest)
      ledger:note("told_queued_ms", request.server_ms and request.server_ms.queue or 0)
      return charge(queue, rest, rest >= bar)
    end
    local allowance = request.slotted and request.sent < opening and OPENING_ALLOWANCE or 1
    charge_prefill(context.overloaded and "queue" or "interference", behind, allowance * bar)
    if request.streamed or request.output <= 1 then
      charge("unknown", idle, idle >= math.max(2.5 * bar, 250))
    end
  end

  for _, request in ipairs(engine.requests) do
    local from, to = engine.sample:window(request.first)
    if request.counts and request.first < to then charge_request(request, math.max(from, request.sent)) end
  end
end

return M
