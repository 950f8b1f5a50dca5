-- The shipped studies, with a simulated queue in place of a server.
local bootstrap = require("benchlua.studies.bootstrap")
local differences = require("benchlua.studies.differences")
local figures = require("benchlua.metrics.figures")
local lists = require("benchlua.util.lists")
local records = require("support.records")
local rng = require("benchlua.api.rng")
local studies = require("benchlua.studies.study")

local M = { SLOTS = 4, SERVICE_S = 0.2, CAPACITY = 20, LOAD = 0.8 }

local function busy_queue(seed, noise, requests, slowdown)
  return records.queue({
    seed = seed,
    requests = requests,
    rate = M.LOAD * M.CAPACITY,
    slots = M.SLOTS,
    service_s = M.SERVICE_S * (1 + (slowdown or 0)),
    lengths = "exponential",
    noise = noise,
  })
end

local function noise_of(number, options)
  return { rng = rng.new(rng.key(number, "noise")), run = options.run_noise, request = 0.05 }
end

---One `ab` at 80% of A's capacity. Options: slowdown of B, requests a run, run_noise (the deviation of a
---server's speed from run to run).
function M.ab(number, options)
  local noise = noise_of(number, options)
  local plan = { kind = "ab", over = {}, seed = 100 * number, repeats = 6, tolerance = 0.05 }
  local result = studies.play(plan, function(trial)
    return records.summarize(
      busy_queue(trial.seed, noise, options.requests, trial.side == "b" and options.slowdown)
    )
  end)
  assert(not result.failure, result.failure)
  return result.study.differences
end

---One `compare` of two single runs on one seed, with the options of `ab`.
function M.single_runs(number, options)
  local noise, runs = noise_of(number, options), {}
  for i = 1, 2 do
    local list = busy_queue(number, noise, options.requests, i == 2 and options.slowdown)
    local function each(on_request)
      for _, record in ipairs(list) do
        on_request(record)
      end
    end
    runs[i] = { folder = { run = records.run(), each = each }, summary = records.summarize(list) }
  end
  local sides = { a = { runs[1].summary }, b = { runs[2].summary } }
  return differences.find(
    sides,
    figures.parse_all(figures.HEADLINE),
    bootstrap.estimator(runs[1], runs[2]),
    0.05
  )
end

---In how many trials `study` called the sides different in any figure, and in how many it found a regression.
function M.count(study, trials, options)
  local different, regressions = 0, 0
  for number = 1, trials do
    local rows = study(number, options)
    local undecided = #lists.where(rows, "verdict", "same") + #lists.where(rows, "verdict", "unclear")
    different = different + (undecided < #rows and 1 or 0)
    regressions = regressions + math.min(1, #lists.where(rows, "verdict", "regression"))
  end
  return different, regressions
end

---One `search` over the rate. Options: seed, requests a run, even (arrivals), thresholds.
function M.search(options)
  local range = { low = 2, high = 200, precision = 0.05 }
  local plan = { kind = "search", over = { "rate" }, seed = options.seed or 0, repeats = 1, range = range }
  return studies.play(plan, function(trial)
    local list = records.queue({
      seed = trial.seed,
      requests = options.requests,
      rate = trial.params.rate,
      even = options.even,
      slots = M.SLOTS,
      service_s = M.SERVICE_S,
    })
    return records.summarize(list, { thresholds = options.thresholds })
  end)
end

return M
