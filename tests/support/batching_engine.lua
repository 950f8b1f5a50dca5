-- An engine with continuous batching on a made-up clock, which gives the records that a client would have made.
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

local M = {}

local DEFAULTS =
  { step = 20, stream = 0.2, token = 0.05, chunk = 2048, cap = math.huge, kv = math.huge, jitter = 0.1 }

---Poisson arrivals, whose lengths vary by a third either way. Options: rate, count, prompt, reply, seed, fields.
function M.arrivals(options)
  local random, list, time = rng.new(rng.key(options.seed or 0, "arrivals")), {}, 0
  local function about(size)
    return math.floor(size * (2 + 2 * random:float()) / 3)
  end
  for i = 1, options.count do
    time = time + 1000 * random:exponential(1) / options.rate
    list[i] =
      { sent = time, prompt = about(options.prompt), reply = about(options.reply), fields = options.fields }
  end
  return list
end

---Requests of equal lengths, for a closed loop: all but the first `concurrency` are sent when another ends.
function M.closed_loop(options)
  local list = {}
  for i = 1, options.count do
    local sent = i <= options.concurrency and 5000 + i / 10 or math.huge
    list[i] = { sent = sent, prompt = options.prompt, reply = options.reply, fields = { pacing = "slot" } }
  end
  table.insert(
    list,
    { sent = 0, prompt = options.prompt, reply = options.reply, fields = { phase = "probe" } }
  )
  return list
end

local function record_of(request, index, delay)
  local times, gaps = request.times, {}
  for i = 2, #times do
    gaps[i - 1] = times[i] - times[i - 1]
  end
  -- stylua: ignore
  return tables.union({
    index = index, phase = "measure", ok = true, pacing = "schedule", token_source = "server", tags = {},
    due_s = request.sent / 1000, sent_s = request.sent / 1000, end_s = (times[#times] + delay) / 1000,
    ttft_ms = times[1] + delay - request.sent, e2el_ms = times[#times] + delay - request.sent, itl_ms = gaps,
    input_tokens = request.prompt, output_tokens = #times, cached_tokens = 0,
  }, request.fields or {})
end

local function held_tokens(running)
  local tokens = 0
  for _, request in ipairs(running) do
    tokens = tokens + request.prompt + #request.times
  end
  return tokens
end

local function free_slot(coming, next_one, now)
  for i = next_one, #coming do
    if coming[i].sent == math.huge then
      coming[i].sent = now + 1 + (i - next_one) / 10
      return
    end
  end
end

---Options: those of DEFAULTS, in ms and tokens; `delay`, a round trip; `freeze`, { at, ms }.
---Returns the records by their end, and the number of preemptions.
function M.serve(options, ...)
  local engine, coming = tables.union(DEFAULTS, options), {}
  for _, list in ipairs({ ... }) do
    table.move(list, 1, #list, #coming + 1, coming)
  end
  table.sort(coming, function(a, b)
    return a.sent < b.sent
  end)
  local random, freeze = rng.new(rng.key(0, "jitter")), engine.freeze
  local records, waiting, running, now, next_one, preemptions = {}, {}, {}, 0, 1, 0
  while #records < #coming do
    if #waiting + #running == 0 then now = math.max(now, coming[next_one].sent) end
    while coming[next_one] and coming[next_one].sent <= now do
      waiting[#waiting + 1], next_one = tables.union(coming[next_one], { times = {} }), next_one + 1
    end
    while held_tokens(running) > engine.kv do
      preemptions = preemptions + 1
      table.insert(waiting, 1, table.remove(running))
    end
    while
      waiting[1]
      and #running < engine.cap
      and held_tokens(running) + held_tokens({ waiting[1] }) < 0.97 * engine.kv
    do
      local request = table.remove(waiting, 1)
      running[#running + 1], request.left = request, request.prompt + #request.times
    end
    local budget = engine.chunk
    for _, request in ipairs(running) do
      local computed = math.min(request.left, budget)
      now = now + computed * engine.token + (request.left == 0 and engine.stream or 0)
      request.left, budget = request.left - computed, budget - computed
    end
    now = now + engine.step + engine.jitter * (random:float() - 0.5)
    if freeze and now >= freeze[1] then
      now, freeze = now + freeze[2], nil
    end
    for i = #running, 1, -1 do
      local request = running[i]
      request.times[#request.times + 1] = request.left == 0 and now or nil
      if #request.times == request.reply then
        records[#records + 1] = record_of(table.remove(running, i), #records + 1, engine.delay or 0)
        if (request.fields or {}).pacing == "slot" then free_slot(coming, next_one, now) end
      end
    end
  end
  return records, preemptions
end

return M
