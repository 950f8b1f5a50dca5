local capacity = require("benchlua.studies.capacity")
local records = require("support.records")
local servers = require("support.simulated_servers")
local simulated = require("support.simulated_studies")
local statistics = require("benchlua.metrics.statistics")
local studies = require("benchlua.studies.study")

local function verdicts(study)
  local by_figure = {}
  for _, row in ipairs(study.differences) do
    by_figure[row.figure] = row.verdict
  end
  return by_figure
end

---A run of 100 replies, of which the first `lost` time out.
local function run_of(ttft_ms, lost, scenario)
  local list = {}
  for i = 1, 100 do
    local fields = { due_s = i, ttft_ms = ttft_ms, frames = 3, pacing = "slot" }
    list[i] = i <= (lost or 0) and records.failure("timeout", fields) or records.reply(fields)
  end
  return records.summarize(list, scenario)
end

local function ab(source)
  return studies.play({ kind = "ab", over = {}, seed = 0, repeats = 6, tolerance = 0.05 }, source)
end

describe("statistics", function()
  it("has the t values of the printed tables", function()
    for _, row in ipairs({ { 0.05, 1, 12.706 }, { 0.05, 5, 2.571 }, { 0.01, 5, 4.032 }, { 0.001, 30, 3.646 } }) do
      assert.near(row[3], statistics.t_critical(row[1], row[2]), 0.001)
    end
  end)

  it("corrects by Holm's steps", function()
    local estimates = {}
    for i, p in ipairs({ 0.04, 0.01, 0.03 }) do
      estimates[i] = { value = statistics.t_critical(p, 5), standard_error = 1, freedom = 5 }
    end
    local intervals = statistics.holm(estimates, 0.05)
    for i, p in ipairs({ 0.06, 0.03, 0.06 }) do
      assert.near(p, intervals[i].p, 1e-6)
      assert.equal(p < 0.05, intervals[i].low > 0)
    end
  end)

  it("wants 459 samples for a p99", function()
    assert.equal(459, statistics.samples_needed(99))
  end)
end)

describe("bisection", function()
  local function highest(range, passes)
    local found = capacity.find(range, function(trial)
      return { load = {} }, not passes(trial.value, trial.confirms) and "fails" or nil
    end)
    return found.passed and found.passed.value, found.failed and found.failed.value
  end

  it("finds its own range, upward or downward, and gives up in the end", function()
    for _, limit in ipairs({ 0.05, 3, 9000 }) do
      local best = highest({ low = 4, precision = 0.05 }, function(value)
        return value <= limit
      end)
      assert.is_true(best <= limit and best * 1.05 > limit)
    end
    assert.is_nil((highest({ low = 4, precision = 0.05 }, function() end)))
    assert.is_nil((select(2, highest({ low = 4, precision = 0.05 }, tostring))))
  end)

  it("ends within its precision below any limit", function()
    for _, precision in ipairs({ 0.001, 0.01, 0.05, 0.5 }) do
      for step = 0, 200 do
        local limit = 0.5 * 1.03 ^ step
        local best, failed = highest({ low = 0.5, high = 200, precision = precision }, function(value)
          return value <= limit
        end)
        assert.is_true(
          best <= limit and (failed or 200) > limit and (failed or 200) <= best * (1 + precision)
        )
      end
    end
  end)

  it("steps down from a value that passed by luck", function()
    local best, failed = highest(
      { low = 1, high = 64, whole = true, precision = 0.01 },
      function(value, again)
        return value <= (again and 9 or 11)
      end
    )
    assert.same({ 9, 10 }, { best, failed })
  end)
end)

describe("ab on a queue at 80% load", function()
  it("calls equal servers different in at most 5% of 200 trials", function()
    assert.is_true(simulated.count(simulated.ab, 200, { requests = 100, run_noise = 0.02 }) <= 10)
  end)

  it("finds a 15% slowdown in at least 90% of 200 trials", function()
    local _, found = simulated.count(simulated.ab, 200, { requests = 100, run_noise = 0.02, slowdown = 0.15 })
    assert.is_true(found >= 180)
  end)
end)

describe("ab", function()
  it("takes no real change within the tolerance for a regression", function()
    local result = ab(function(trial)
      return run_of((100 + 10 * trial.pair) * (trial.side == "b" and 1.03 or 1))
    end)
    assert.same({ 0, "same" }, { result.exit_code, verdicts(result.study)["ttft.p50"] })
    assert.near(0.03, result.study.differences[1].change, 1e-6)
  end)

  it("is not fooled by a steady drift", function()
    local result = ab(function(_, _, number)
      return run_of(100 * 1.1 ^ number)
    end)
    assert.equal(0, result.exit_code)
    assert.near(0, result.study.differences[1].change, 1e-4)
  end)

  it("does not let a server look fast by losing requests", function()
    local result = ab(function(trial)
      return trial.side == "a" and run_of(100) or run_of(50, 5)
    end)
    local found = verdicts(result.study)
    assert.same({ 1, "regression", "regression" }, { result.exit_code, found["ttft.p99"], found.error_rate })
  end)

  it("fails on B's thresholds, and not on A's", function()
    for slow, code in pairs({ a = 0, b = 1 }) do
      local result = ab(function(trial)
        return run_of(trial.side == slow and 101 or 99, 0, { thresholds = { "ttft.p50 < 100ms" } })
      end)
      assert.equal(code, result.exit_code)
    end
  end)

  it("gives no verdict after an INVALID run", function()
    local result = ab(function(_, _, number)
      local summary = run_of(100)
      if number == 11 then
        summary.verdict = { valid = false, findings = { { message = "Late.", cure = "Hurry." } } }
      end
      return summary
    end)
    assert.same({ 4, 0, false }, { result.exit_code, #result.study.differences, result.study.complete })
  end)
end)

describe("search", function()
  it("lands within its precision of a queue's capacity", function()
    for _, thresholds in ipairs({ {}, { "ttft.p99 < 300ms" } }) do
      local best = simulated.search({ requests = 500, even = true, thresholds = thresholds }).study.best
      assert.near(simulated.CAPACITY, best.value, 0.05 * simulated.CAPACITY)
      assert.is_true(best.high >= simulated.CAPACITY and best.fails_at <= 1.05 * best.value)
    end
  end)

  -- benchmarks/statistics.lua makes 200 of these.
  it("stays within capacity on varied servers, with 100 requests a run", function()
    local tally = servers.tally(20)
    assert.is_true(tally.too_high <= 1 and tally.held >= 18)
    assert.is_true(tally.shares[10] >= 0.9 and tally.shares[11] <= 1)
  end)

  it("does not take a server that is still filling its batch for one that keeps up", function()
    local server =
      { model = "queue", slots = 256, step_s = 0.1, arrivals = "poisson", lengths = "fixed", capacity = 80 }
    local found = capacity.find({ low = 10, high = 1000, precision = 0.05, max_length = 64 }, function(trial)
      return servers.run(server, trial.value, 100 * trial.length, trial.round)
    end)
    assert.is_true(
      found.passed.value > 70 and found.passed.value <= 84 and found.low <= 80 and found.high >= 80
    )
  end)

  it("believes a long run over short ones in which the server was faster", function()
    local found = capacity.find({ low = 5, high = 100, precision = 0.05, max_length = 64 }, function(trial)
      local step_s = trial.length < 16 and 1 / 8 / 26 or 1 / 8 / 20
      local server = {
        model = "queue",
        slots = 4,
        step_s = step_s,
        arrivals = "poisson",
        lengths = "uniform",
        capacity = 20,
      }
      return servers.run(server, trial.value, 100 * trial.length, trial.round)
    end)
    assert.is_true(found.passed.value > 17 and found.passed.value <= 21)
  end)

  it("allows in its interval for a server that slows down in place of queueing", function()
    local found = capacity.find({ low = 2, high = 200, precision = 0.05, max_length = 16 }, function(trial)
      local server =
        { requests = 100 * trial.length, rate = trial.value, even = true, service_s = 0.5, crowding_s = 0.05 }
      local stage = { type = "stage", at_s = 0, phase = "measure", start_s = 0, rate = trial.value }
      local summary = records.summarize(records.batcher(server), {}, { stage })
      return summary, summary.overloaded and "overloads" or nil
    end)
    assert.is_true(found.passed.value > 16 and found.passed.value <= 20 and found.high >= 20)
  end)

  it("stays below the capacity when random arrivals must meet a latency", function()
    local study = simulated.search({ requests = 2000, thresholds = { "ttft.p99 < 300ms" } }).study
    assert.is_true(study.best.value > 8 and study.best.value < 18)
    assert.matches(
      "^highest rate that meets the SLO: [%d.]+/s; [%d.]+/s fails ttft.p99 < 300ms",
      study.conclusion
    )
  end)
end)

describe("a sweep", function()
  it("recommends no point that is INVALID or fails", function()
    local plan = { kind = "sweep", over = { "n" }, values = { n = { 2, 3, 4 } }, seed = 0, repeats = 1 }
    local result = studies.play(plan, function(trial)
      local list = records.many(10, function(i)
        return { due_s = i, frames = trial.params.n, pacing = "slot" }
      end)
      local summary = records.summarize(list, { thresholds = { "output_tokens.max < 4" } })
      summary.verdict.valid = trial.params.n ~= 3
      return summary
    end)
    assert.equal(4, result.exit_code)
    assert.matches(
      "INVALID: 1 run. Highest throughput that passes: .* at n=2%. 1 of 2",
      result.study.conclusion
    )
  end)
end)
