-- Servers of a known capacity, and searches on them through the shipped reducer and search.
local records = require("support.records")
local rng = require("benchlua.api.rng")
local studies = require("benchlua.studies.study")

local M = {}

local WARM_UP = 10

---An engine with continuous batching. A step takes `step_s`, plus `stream_s` for each running reply and
---`prefill_s` for each that it admits. Every reply gets one token a step, and at most `slots` run.
local function engine(server, arrivals)
  local list, ends, now_s, admitted, running, step = {}, {}, 0, 0, 0, 0
  while #list < #arrivals do
    if running == 0 then now_s = math.max(now_s, arrivals[admitted + 1].due_s) end
    local before = admitted
    while running < server.slots and arrivals[admitted + 1] and arrivals[admitted + 1].due_s <= now_s do
      admitted, running = admitted + 1, running + 1
      local last = step + arrivals[admitted].tokens
      ends[last] = ends[last] or {}
      table.insert(ends[last], arrivals[admitted])
    end
    step = step + 1
    now_s = now_s + server.step_s + running * server.stream_s + (admitted - before) * server.prefill_s
    for i = before + 1, admitted do
      arrivals[i].first_s = now_s
    end
    for _, request in ipairs(ends[step] or {}) do
      request.end_s, list[#list + 1], running = now_s, request, running - 1
    end
    ends[step] = nil
  end
  return list
end

---A first-come queue in front of `slots` workers.
local function queue(server, arrivals)
  local free_s = {}
  for _, request in ipairs(arrivals) do
    local slot = 1
    for other = 2, server.slots do
      if (free_s[other] or 0) < (free_s[slot] or 0) then slot = other end
    end
    local start_s = math.max(request.due_s, free_s[slot] or 0)
    request.first_s, request.end_s = start_s + server.step_s, start_s + request.tokens * server.step_s
    free_s[slot] = request.end_s
  end
  return records.by_end(arrivals)
end

-- stylua: ignore
local GAPS = {
  even = function() return 1 end,
  poisson = function(random) return random:exponential(1) end,
  bursty = function(random) return random:gamma(0.5, 2) end,
}
-- Each has a mean of 32 tokens.
-- stylua: ignore
local LENGTHS = {
  fixed = function() return 32 end,
  uniform = function(random) return random:int(16, 48) end,
  exponential = function(random) return 2 + math.floor(random:exponential(30) + 0.5) end,
}

---The server of this number: a queue or an engine, of 1 to 128 slots and 2 to 200 requests a second.
function M.draw(number)
  local random = rng.new(rng.key(number, "server"))
  local server = {
    capacity = 2 * 100 ^ random:float(),
    slots = 2 ^ random:int(0, 7),
    model = random:choice({ "queue", "engine" }),
    arrivals = random:choice({ "even", "poisson", "poisson", "bursty" }),
    lengths = random:choice({ "fixed", "uniform", "exponential" }),
    gated = random:float() < 0.5,
  }
  -- Of a full step, so much goes to its replies and to its prefills.
  local full_step_s, streams, prefills = server.slots / 32 / server.capacity, 0, 0
  if server.model == "engine" then
    streams, prefills = 0.4 * random:float(), 0.3 * random:float()
  end
  server.step_s, server.stream_s =
    full_step_s * (1 - streams - prefills), full_step_s * streams / server.slots
  server.prefill_s = prefills / server.capacity
  return server
end

-- The last seed's random numbers, which most runs share with the one before.
local drawn = {}

---The requests of one run with their times, by their ends, and the stage that is measured.
function M.serve(server, rate, requests, seed)
  local key, arrivals, due_s = ("%s %s %d"):format(server.lengths, server.arrivals, seed), {}, 0
  drawn = drawn.key == key and drawn
    or { key = key, random = rng.new(rng.key(seed, "run")), tokens = {}, gaps = {} }
  for i = 1, WARM_UP + requests do
    drawn.tokens[i] = drawn.tokens[i] or LENGTHS[server.lengths](drawn.random)
    drawn.gaps[i] = drawn.gaps[i] or GAPS[server.arrivals](drawn.random)
    arrivals[i] = { due_s = due_s, tokens = drawn.tokens[i], measured = i > WARM_UP, first_s = 0, end_s = 0 }
    due_s = due_s + drawn.gaps[i] / rate
  end
  local stage =
    { type = "stage", at_s = 0, phase = "measure", start_s = arrivals[WARM_UP + 1].due_s, rate = rate }
  return (server.model == "engine" and engine or queue)(server, arrivals), stage
end

---The summary of one run, after a short warm-up.
function M.run(server, rate, requests, seed)
  local list, stage = M.serve(server, rate, requests, seed)
  for i, request in ipairs(list) do
    list[i] = records.reply({
      phase = request.measured and "measure" or "warmup",
      due_s = request.due_s,
      ttft_ms = (request.first_s - request.due_s) * 1000,
      frames = 2,
      gap_ms = (request.end_s - request.first_s) * 1000,
      output_tokens = request.tokens,
    })
  end
  -- A limit so lax that a queue within capacity keeps it, and a short run beyond capacity does too.
  local limit = ("ttft.p99 < %.0fs"):format(1 + (200 + server.slots) / server.capacity)
  local scenario = server.slo and { slo = server.slo, thresholds = { "slo_attainment >= 99%" } }
  return records.summarize(list, scenario or { thresholds = { server.gated and limit or nil } }, { stage })
end

---One `search` with 100 requests a run; every other one is given no range.
---@return table best the answer
---@return table server
---@return integer requests in all its runs
function M.search(number)
  local server, requests = M.draw(number), 0
  local range = { low = 1, high = number % 2 == 0 and 400 or nil, precision = 0.05, max_length = 64 }
  local plan = { kind = "search", over = { "rate" }, seed = 10 * number, repeats = 1, range = range }
  local result = studies.play(plan, function(trial)
    requests = requests + 100 * (trial.length or 1)
    return M.run(server, trial.params.rate, 100 * (trial.length or 1), trial.seed)
  end)
  assert(not result.failure, result.failure and result.failure.message)
  return result.study.best, server, requests
end

---Over the first `count` searches: how many answers were too high, how many intervals held the
---capacity, the answers as sorted shares of the capacity, and the sorted numbers of requests.
function M.tally(count)
  local tally = { too_high = 0, held = 0, shares = {}, requests = {} }
  for number = 1, count do
    local best, server, requests = M.search(number)
    tally.shares[number], tally.requests[number] = (best.value or 0) / server.capacity, requests
    tally.too_high = tally.too_high + (tally.shares[number] > 1 + best.precision and 1 or 0)
    local held = best.value and best.low <= server.capacity and server.capacity <= (best.high or math.huge)
    tally.held = tally.held + (held and 1 or 0)
  end
  table.sort(tally.shares)
  table.sort(tally.requests)
  return tally
end

return M
