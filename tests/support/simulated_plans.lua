-- `plan` on simulated engines with 12 settings, whose true capacities within an SLO are known from far longer runs.
local rng = require("benchlua.api.rng")
local servers = require("support.simulated_servers")
local studies = require("benchlua.studies.study")

local M = {}

local SLOTS, BUDGETS, TOKENS = { 4, 8, 16, 32 }, { 1, 2, 3 }, 32

local function meets_slo(server, rate, requests)
  local missed = 0
  for _, request in ipairs((servers.serve(server, rate, requests, -1))) do
    local tpot_s = (request.end_s - request.first_s) / (request.tokens - 1)
    local late = request.first_s - request.due_s > server.slo.ttft or tpot_s > server.slo.tpot
    missed = missed + (late and 1 or 0)
  end
  return missed <= 0.01 * requests
end

local function true_capacity(server, requests)
  local low, high = server.capacity / 16, server.capacity
  for step = 1, 9 do
    local middle = math.sqrt(low * high)
    if meets_slo(server, middle, step <= 2 and requests / 4 or requests) then
      low = middle
    else
      high = middle
    end
  end
  return math.sqrt(low * high)
end

---The engine of this number, by its settings. More slots serve more, until the steps get too slow for the SLO.
---The second flag changes the costs of a step and of a prefill, by up to 25% and 60%.
function M.draw(number, truth_requests)
  local random, family = rng.new(rng.key(number, "family")), { settings = {}, servers = {}, best = 0 }
  local step_s = 0.005 * 4 ^ random:float()
  local stream_s, prefill_s = step_s * (0.01 + 0.04 * random:float()), step_s * (0.1 + 0.5 * random:float())
  local slo =
    { ttft = step_s * TOKENS * (0.5 + 2 * random:float()), tpot = step_s * (2 + 1.5 * random:float()) }
  local arrivals, lengths =
    random:choice({ "poisson", "poisson", "bursty", "even" }), random:choice({ "fixed", "uniform" })
  for _, budget in ipairs(BUDGETS) do
    local step, prefill = step_s * (1 + 0.25 * random:float()), prefill_s * (1 + 0.6 * random:float())
    for _, slots in ipairs(SLOTS) do
      local server = { model = "engine", slots = slots, arrivals = arrivals, lengths = lengths, slo = slo }
      server.step_s, server.stream_s, server.prefill_s = step, stream_s, prefill
      server.capacity = 1 / (TOKENS * (step / slots + stream_s) + prefill)
      server.truth = true_capacity(server, truth_requests)
      family.servers[budget .. "/" .. slots], family.best = server, math.max(family.best, server.truth)
      table.insert(family.settings, { params = { budget = budget, slots = slots } })
    end
  end
  return family
end

local function server_of(family, params)
  return family.servers[params.budget .. "/" .. params.slots]
end

---Plays a study whose scenario has this `short` load, and counts its seconds of load and the starts of its server.
local function play(family, plan, short, fixed)
  local cost, running = { load_s = 0, starts = 0 }, nil
  local result = studies.play(plan, function(trial)
    local server = server_of(family, fixed or trial.params)
    local count = math.min(short.requests or math.huge, (short.duration_s or math.huge) * trial.params.rate)
    local summary = servers.run(server, trial.params.rate, math.ceil(count * (trial.length or 1)), trial.seed)
    cost.load_s, cost.starts = cost.load_s + summary.duration_s, cost.starts + (server == running and 0 or 1)
    running = server
    return summary
  end)
  assert(not result.failure, result.failure and result.failure.message)
  return result.study, cost
end

---The seconds of load that `search --over rate` takes on all the settings.
function M.full_search_s(family, seed, short)
  local load_s = 0
  for _, setting in ipairs(family.settings) do
    local range = { low = 4, precision = 0.05, max_length = 64 }
    local plan = { kind = "search", over = { "rate" }, seed = seed, repeats = 1, range = range }
    load_s = load_s + select(2, play(family, plan, short, setting.params)).load_s
  end
  return load_s
end

---One `plan` with its defaults, for a demand of 2 to 20 replicas.
function M.trial(family, seed)
  local plan =
    { kind = "plan", over = { "budget", "slots", "rate" }, settings = family.settings, seed = 10 * seed }
  plan.demand = family.best * 2 * 10 ^ rng.new(rng.key(seed, "demand")):float()
  plan.headroom, plan.precision, plan.max_length = 0, 0.05, 20
  local study, trial = play(family, plan, { requests = 100, duration_s = 20 })
  local best = study.plans[1]
  local truth = server_of(family, best.params).truth
  trial.study, trial.truth, trial.near_best = study, truth, truth >= 0.95 * family.best
  trial.held, trial.enough = best.low <= truth and truth <= best.high, best.replicas * truth >= plan.demand
  trial.all_held = 0
  for _, fleet in ipairs(study.plans) do
    truth = server_of(family, fleet.params).truth
    trial.all_held = trial.all_held
      + (fleet.low and fleet.low <= truth and truth <= (fleet.high or truth) and 1 or 0)
  end
  return trial
end

return M
