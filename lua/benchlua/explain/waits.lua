-- Splits each request's wait for its first token into its own prefill, the least that any request needs, the
-- wait behind other prompts, and time in which the engine passed it over.
local series = require("benchlua.explain.series")

local M = {}

local LONG_PROMPT = 1024
-- A busy machine may take this long to connect to itself.
local LOCAL_MS = 5
-- An engine is full when it runs this share of the most that it ever ran.
local FULL = 0.85

---@class explain.Wait
---@field request explain.Request
---@field behind_ms number while other prompts were computed
---@field idle_ms number while none was
---@field noise_ms number that the client's own timing error can account for
---@field full boolean the engine was full meanwhile, and others had come first

---@class explain.Waits
---@field [integer] explain.Wait
---@field floor_ms number the shortest wait, without prefill
---@field round_trip_ms number the part of that which is spent on the way

---Sets each request's `own_ms`: from the fitted cost, else by the server's word, else from a wait that
---nothing but a long prompt can explain.
---@param engine explain.Engine
---@param context explain.Context
local function time_prefills(engine, context)
  local step, cost = engine.steps.usual, engine.costs.own_token
  for _, request in ipairs(engine.requests) do
    local ttft, told = request.first - request.sent, request.server_ms and request.server_ms.prefill
    local alone = engine.waiting:mean(request.sent, request.first) < 1.05
      and engine.running:at(request.sent) == 0
    local telling = request.streamed and (request.tokens >= LONG_PROMPT or context.wasted > 0)
    local own = cost and cost * request.tokens
      or told and (alone or telling) and told - 2 * step
      or alone and telling and ttft - 2 * step - (context.round_trips_ms[engine.target] or 0)
    request.own_ms = math.max(0, math.min(own or 0, ttft))
  end
end

---A reply that is not streamed also waits for its decoding, which took at least as long as the fastest one's.
---@param requests explain.Request[]
---@return fun(request: explain.Request): number ms of its wait that were not its own work
local function beyond_own_work(requests)
  local token_ms
  for _, request in ipairs(requests) do
    if request.served and not request.streamed and request.output > 1 then
      token_ms =
        math.min(token_ms or math.huge, (request.first - request.sent - request.own_ms) / request.output)
    end
  end
  return function(request)
    local decoding = not request.streamed and token_ms and token_ms * request.output or 0
    return math.max(0, request.first - request.sent - request.own_ms - decoding)
  end
end

---A connection takes one round trip to open, or three with TLS. Through a local tunnel it opens at once, and
---the time for a trivial request tells instead. Neither can be more than the replies leave room for.
---@param engine explain.Engine
---@param context explain.Context
---@param floor_ms number
---@return number ms
local function round_trip(engine, context, floor_ms)
  local connect, outside = math.huge, math.huge
  for _, request in ipairs(engine.requests) do
    local told = request.server_ms
    connect = math.min(connect, request.connect_ms or math.huge)
    if request.streamed and told and told.queue and told.prefill then
      outside = math.min(outside, request.first - request.sent - told.queue - told.prefill)
    end
  end
  connect = connect / (engine.url:find("^https") and 3 or 1)
  local room = math.max(0, outside < math.huge and outside or floor_ms - engine.costs.step)
  if connect >= LOCAL_MS and connect < math.huge then return math.min(connect, room) end
  -- An answer that took much longer than that shows a busy server, and no long way.
  local answer = context.round_trips_ms[engine.target] or 0
  return answer <= 1.5 * room and math.min(answer, room) or 0
end

---@param engine explain.Engine
---@param context explain.Context
---@return explain.Waits of the measured requests whose first token came within the sample's windows
function M.split(engine, context)
  time_prefills(engine, context)
  local beyond, floor_ms = beyond_own_work(engine.requests), nil
  for _, request in ipairs(engine.requests) do
    if request.served then floor_ms = math.min(floor_ms or math.huge, beyond(request)) end
  end
  floor_ms = floor_ms or 0
  local shares_steps = engine.costs.token or not engine.prefill_seen
  local prefilling = series.of(function(add)
    for _, request in ipairs(engine.requests) do
      add(request.first - request.own_ms, request.first)
    end
  end)
  local waits = { floor_ms = floor_ms, round_trip_ms = round_trip(engine, context, floor_ms) }
  local inside_ms = math.max(0, floor_ms - waits.round_trip_ms)
  local admitted = series.of(function(add)
    for _, request in ipairs(engine.requests) do
      if request.streamed then add(request.first - request.own_ms - inside_ms, request.last) end
    end
  end)
  -- Without the estimates of prefill, so that a request never overlaps the one whose place it took.
  local full = FULL
    * series.of(function(add)
      for _, request in ipairs(engine.requests) do
        if request.streamed then
          add(request.first - math.max(0, 0.8 * inside_ms - engine.steps.usual), request.last)
        end
      end
    end).peak
  for _, request in ipairs(engine.requests) do
    local from, to = engine.sample:window(request.first)
    if request.counts and request.first < to then
      from = math.max(from, request.sent)
      -- Any request may just have missed a step.
      local rest = math.max(0, beyond(request) - floor_ms - engine.steps.usual - request.upload_ms)
      local noise = context.distorted and math.min(rest, request.error_ms) or 0
      local others = prefilling:mean(from, request.first) * (request.first - request.sent) - request.own_ms
      if not engine.costs.token_fits then
        -- The times of those prefills are guesses, and cannot have been spent on ordinary steps.
        local steps = series.rank(engine.steps.to, request.first) - series.rank(engine.steps.to, from)
        others = math.min(others, (1 - steps * engine.steps.usual / math.max(request.first - from, 1)) * rest)
      end
      local behind = shares_steps and math.max(0, math.min(rest - noise, 1.2 * others)) or 0
      local ahead = engine.running:at(from) + engine.waiting:at(from) - 1
      waits[#waits + 1] = {
        request = request,
        behind_ms = behind,
        idle_ms = rest - noise - behind,
        noise_ms = noise,
        full = full > 0 and ahead >= full and admitted:mean(from, request.first - request.own_ms) >= full,
      }
    end
  end
  return waits
end

return M
