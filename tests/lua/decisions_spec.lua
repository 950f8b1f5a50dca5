-- What may decide a threshold, a sweep or a comparison: refusals, missed SLOs, unsound figures and noise.
local bounds = require("benchlua.metrics.bounds")
local figures = require("benchlua.metrics.figures")
local outcome = require("benchlua.metrics.outcome")
local records = require("support.records")
local studies = require("benchlua.studies.study")
local tables = require("benchlua.util.tables")
local thresholds = require("benchlua.metrics.thresholds")

---A run of 100 requests. Options: ttft_ms, every_s, refused (how many get a 429), scenario, and
---noise_ms with noisy (how many have that stamp error).
local function run_of(options)
  local list = {}
  for i = 1, 100 do
    local fields =
      { due_s = i * (options.every_s or 1), ttft_ms = options.ttft_ms, frames = 11, pacing = "slot" }
    fields.tags = { half = i % 2 == 0 and "even" or "odd" }
    if i <= (options.noisy or 0) then
      fields.stamp_error_ms, fields.first_harmed, fields.harmed_frames = options.noise_ms, true, 1
    end
    local refused = i > 100 - (options.refused or 0)
    list[i] = refused and records.failure("http", tables.merge(fields, { status = 429 }))
      or records.reply(fields)
  end
  local summary = records.summarize(list, options.scenario)
  local function each(on_request, on_event)
    for _, record in ipairs(list) do
      on_request(record)
    end
    on_event({ type = "end", at_s = 0, complete = true })
  end
  if bounds.are_needed(summary, {}) then
    bounds.attach(summary, { run = records.run(options.scenario), each = each })
  end
  return summary
end

local function gated(...)
  return { thresholds = { ... } }
end

local function sweep(runs)
  local values = {}
  for i in ipairs(runs) do
    values[i] = i
  end
  local plan = { kind = "sweep", over = { "n" }, values = { n = values }, seed = 0, repeats = 1 }
  return studies.play(plan, function(trial)
    return run_of(runs[trial.params.n])
  end).study.conclusion
end

---`side(trial, again)` gives a summary. Also counts the runs.
local function ab(side, plan, retries)
  local made = 0
  plan = tables.merge({ kind = "ab", over = {}, seed = 0, repeats = 6, tolerance = 0.05 }, plan or {})
  local result = studies.play(plan, function(trial, _, _, again)
    made = made + 1
    return side(trial, again)
  end, { retries = retries or 3 })
  result.made, result.verdicts = made, {}
  for _, row in ipairs(result.study.differences) do
    result.verdicts[row.figure] = row.verdict
  end
  return result
end

local function sides(a, b)
  return function(trial)
    return run_of(trial.side == "a" and a or b)
  end
end

describe("refused requests", function()
  it("rank as slowest, unless a threshold on errors covers them", function()
    local function passes(...)
      return run_of({ refused = 84, scenario = gated(...) }).thresholds[1].pass
    end
    assert.is_false(passes("ttft.p50 < 1s"))
    assert.is_false(passes("user_tokens_per_s.p50 > 1"))
    assert.is_true(passes("ttft.p50 < 1s", "error_rate < 90%"))
    assert.is_true(passes("ttft{half=odd}.p50 < 1s", "requests.failed{half=odd} < 90"))
    assert.is_false(passes("ttft{half=even}.p50 < 1s", "error_rate{half=odd} < 90%"))
  end)

  it("win no sweep, whatever the thresholds allow", function()
    for _, scenario in ipairs({ gated(), gated("ttft.p50 < 1s"), gated("error_rate < 90%") }) do
      local said = sweep({ { scenario = scenario }, { every_s = 0.01, refused = 30, scenario = scenario } })
      assert.matches("Highest throughput among the points that qualify: .* at n=1%.", said)
      assert.matches("n=2 failed 30%% of its requests", said)
    end
  end)

  it("make no improvement, even on a figure that they leave fast", function()
    for _, scenario in ipairs({ gated(), gated("error_rate < 90%") }) do
      local fast = { ttft_ms = 10, refused = 30, scenario = scenario }
      local result = ab(sides({ scenario = scenario }, fast), { figures = { "ttft.p50" } })
      assert.equal("different", result.verdicts["ttft.p50"])
      assert.matches("B failed more requests", result.study.conclusion)
      assert.matches("30%% of requests failed, most often with: HTTP 429", result.study.warnings[1])
    end
  end)
end)

describe("a missed slo", function()
  local scenario = { slo = { ttft = 0.2 }, cost_per_hour = 1 }

  it("keeps a point from being the cheapest", function()
    local said = sweep({ { scenario = scenario }, { every_s = 0.1, ttft_ms = 300, scenario = scenario } })
    assert.matches("Cheapest: [%d,.]+ a million output tokens, at n=1%.", said)
    assert.matches("n=2 met the slo for only 0%%", said)
    assert.is_nil(sweep({ { ttft_ms = 300, scenario = scenario } }):find("Cheapest"))
  end)

  it("keeps B from being called better", function()
    local said =
      ab(sides({ ttft_ms = 600, scenario = scenario }, { ttft_ms = 300, scenario = scenario })).study.conclusion
    assert.matches("B gains on ttft.p50 .* but met the slo for only 0%%", said)
  end)
end)

describe("an unsound figure", function()
  local function buffered(trial)
    local summary = run_of({})
    if trial.side == "b" then
      summary.metrics.tpot_ms.p50, summary.metrics.tpot_ms.unsound = 1, { reason = "buffering", share = 1 }
    end
    return summary
  end

  it("passes no threshold, and says why", function()
    local result = thresholds.judge(thresholds.parse_all({ "tpot.p50 < 5ms" }), buffered({ side = "b" }))[1]
    assert.same({ false, "unsound" }, { result.pass, result.code })
    assert.matches("buffer", result.note)
  end)

  it("is no limit that a search may report, and is tried again if few replies had it", function()
    for share, tries in pairs({ [1] = 1, [0.1] = 4 }) do
      local made, range = 0, { low = 1, high = 8, precision = 0.05 }
      local result = studies.play(
        { kind = "search", over = { "n" }, seed = 0, repeats = 1, range = range },
        function()
          local summary = buffered({ side = "b" })
          summary.metrics.tpot_ms.unsound.share, made = share, made + 1
          summary.thresholds = thresholds.judge(thresholds.parse_all({ "tpot.p50 < 5ms" }), summary)
          return summary
        end,
        { retries = 3 }
      )
      assert.same({ 1, tries }, { result.exit_code, made })
      assert.matches("^the limit was not found", result.study.conclusion)
    end
  end)

  it("decides no comparison, and fails one that names it", function()
    local result = ab(buffered)
    assert.same({ 0, "unclear" }, { result.exit_code, result.verdicts["tpot.p50"] })
    assert.matches("Not compared, as unsound: tpot.p50", result.study.conclusion)
    assert.equal(1, ab(buffered, { figures = { "tpot.p50" } }).exit_code)
  end)
end)

describe("noise", function()
  it("bounds each figure by its own requests' errors", function()
    local summary = run_of({ noisy = 20, noise_ms = 40, scenario = { slo = { ttft = 0.12 } } })
    assert.is_false(summary.verdict.valid)
    assert.same({ 100, 100 }, { figures.bounds(summary, "ttft.p50") })
    assert.same({ 100, 140 }, { figures.bounds(summary, "ttft.p99") })
    assert.same({ 0.8, 1 }, { figures.bounds(summary, "slo_attainment") })
    assert.same({ 2, 18 }, { figures.bounds(run_of({ noisy = 100, noise_ms = 40 }), "tpot.p50") })
  end)

  it("spoils only the decisions that it could have changed", function()
    local codes = {
      ["ttft.p50 < 120ms"] = 0,
      ["ttft.p99 < 120ms"] = 4,
      ["ttft.p99 < 50ms"] = 1,
      ["client.lag.max < 1s"] = 4,
    }
    for text, code in pairs(codes) do
      local summary = run_of({ noisy = 20, noise_ms = 40, scenario = gated(text) })
      assert.same({ text, code, 4 }, { text, outcome.exit_code(summary), outcome.exit_code(summary, true) })
    end
  end)

  it("hides no clear regression, and costs no extra run", function()
    local result = ab(sides({ noisy = 100, noise_ms = 11 }, { ttft_ms = 145, noisy = 100, noise_ms = 11 }))
    assert.same({ 1, 12, "regression" }, { result.exit_code, result.made, result.verdicts["ttft.p50"] })
  end)

  it("that could hide one has only the spoiled run made again", function()
    local function once_noisy(trial, again)
      return run_of({ noisy = trial.side == "b" and trial.pair == 2 and not again and 20, noise_ms = 500 })
    end
    local result = ab(once_noisy)
    assert.same({ 0, 13, 12 }, { result.exit_code, result.made, #result.study.points })
    assert.equal(4, ab(once_noisy, nil, 0).exit_code)
  end)

  it("that scatters the figures of a slower B has that run made again", function()
    local result = ab(function(trial, again)
      if trial.side == "b" then return run_of({ ttft_ms = 145 }) end
      return run_of(trial.pair == 3 and not again and { ttft_ms = 600, noisy = 100, noise_ms = 30 } or {})
    end, { figures = { "ttft.p50" } })
    assert.same({ 1, 13 }, { result.exit_code, result.made })
  end)

  it("that stays gives no verdict, and makes up no regression", function()
    local result = ab(sides({}, { ttft_ms = 130, noisy = 100, noise_ms = 50 }))
    assert.same({ 4, 12 + 6 * 3, "unclear" }, { result.exit_code, result.made, result.verdicts["ttft.p50"] })
    assert.matches("^No verdict", result.study.conclusion)
  end)
end)
