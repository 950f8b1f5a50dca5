local hopeless = require("benchlua.run.hopeless")
local records = require("support.records")
local rng = require("benchlua.api.rng")
local servers = require("support.simulated_servers")
local shifts = require("benchlua.studies.shifts")
local simulated = require("support.simulated_plans")
local studies = require("benchlua.studies.study")

---A plan over queues of so many slots, each of which serves 10 requests a second.
local function plan_for(demand, settings, fields)
  local plan = { kind = "plan", over = { "slots", "rate" }, seed = 0, settings = settings, demand = demand }
  plan.headroom, plan.precision, plan.max_length = (fields or {}).headroom or 0, 0.1, 16
  return studies.play(plan, function(trial)
    local slots = tonumber(trial.params.slots:match("%d+"))
    local server =
      { slots = slots, step_s = 0.1 / 32, capacity = 10 * slots, arrivals = "even", lengths = "fixed" }
    server.slo = (fields or {}).slo
    return servers.run(server, trial.params.rate, 100 * (trial.length or 1), trial.seed)
  end)
end

local function setting(slots, price)
  return { params = { slots = slots }, price = price }
end

describe("plan", function()
  it("picks a setting near the best of 12, with an interval that holds its capacity", function()
    local trial = simulated.trial(simulated.draw(4, 6000), 1)
    assert.is_true(trial.near_best and trial.held and trial.enough)
    assert.is_true(trial.all_held >= 11 and trial.starts <= 20)
  end)

  it("counts replicas by the low end, prices the fleet, and gives a loser no long run", function()
    local study = plan_for(100, { setting("1", 2.5), setting("3", 2.5) }).study
    local best, loser = study.plans[1], study.plans[2]
    assert.is_true(best.low <= 30 and 30 <= best.high and best.high < 1.3 * best.low)
    assert.same(
      { "3", 4, 10, "dropped" },
      { best.params.slots, best.replicas, best.cost_per_hour, loser.result }
    )
    assert.near(10 / (100 * 3600 * 32) * 1e6, best.cost_per_m_output, 1e-9)
    assert.matches(
      "^For 100 requests/s, use slots=3: .* so 4 replicas, %$10.00 an hour, %$0.87 a million",
      study.conclusion
    )
    for _, point in ipairs(study.points) do
      assert.is_falsy(point.final and point.params.slots == "1")
    end
    assert.equal(6, plan_for(100, { setting("3") }, { headroom = 0.5 }).study.plans[1].replicas)
  end)

  it("prefers the cheaper fleet to the faster replica, and calls equals a tie", function()
    assert.equal("2", plan_for(100, { setting("4", 8), setting("2", 2) }).study.plans[1].params.slots)
    local study = plan_for(100, { setting("2a"), setting("2b") }).study
    assert.equal("tie", study.plans[2].result)
    assert.matches("a tie, within the noise, with slots=2", study.conclusion)
  end)

  it("gives up soon on an slo that an idle server misses", function()
    local result = plan_for(10, { setting("2") }, { slo = { tpot = 0.001 } })
    assert.same({ 1, "failed" }, { result.exit_code, result.study.plans[1].result })
    assert.is_true(#result.study.points <= 3)
    assert.matches("^There is no plan", result.study.conclusion)
  end)
end)

describe("a hopeless run", function()
  local function reason(good, open)
    local watch = hopeless.watch()
    for i = 1, 20 do
      watch:request({ measured = true, outcome = "ok", good = good(i), ttft_due_ms = 10, e2el_due_ms = 20 })
    end
    watch:tick({ in_flight = open, backlog = 0 })
    return watch.reason
  end

  it("has a row of late replies, and more requests open than ended", function()
    local function late_from(first)
      return function(i)
        return i < first
      end
    end
    assert.is_string(reason(late_from(3), 50))
    assert.is_nil(reason(late_from(3), 10))
    assert.is_nil(reason(late_from(15), 50))
  end)
end)

describe("a trend", function()
  local function found(seed, scatter, level_at)
    local random, values, places = rng.new(rng.key(seed, "trend")), {}, {}
    for i = 1, 20 do
      values[i] = level_at(i) + random:normal(0, scatter)
    end
    local function is_small(before, after)
      return math.abs(after - before) <= 0.05
    end
    for i, shift in ipairs(shifts.find(values, is_small, 0.02)) do
      places[i] = shift.at
    end
    return table.concat(places, " ")
  end
  local function count(wanted, scatter, level_at)
    local right = 0
    for seed = 1, 50 do
      right = right + (found(seed, scatter, level_at) == wanted and 1 or 0)
    end
    return right
  end

  -- stylua: ignore
  for name, case in pairs({
    ["names no run in mere scatter"] = { "", 0.1, function() return 0 end },
    ["takes one bad night for no shift"] = { "", 0.02, function(i) return i == 8 and 0.5 or 0 end },
    ["names the first run at a new level"] = { "13", 0.02, function(i) return i >= 13 and 0.15 or 0 end },
    ["names the latest run"] = { "20", 0.02, function(i) return i == 20 and 0.3 or 0 end },
    ["sees a shift past a bad night"] = { "13", 0.02, function(i) return i == 5 and 0.6 or i >= 13 and 0.2 or 0 end },
    ["names a regression and its cure"] = { "7 14", 0.02, function(i) return i >= 7 and i < 14 and 0.2 or 0 end },
  }) do
    it(name, function() assert.is_true(count(unpack(case)) >= 47, tostring(count(unpack(case)))) end)
  end
end)

describe("energy", function()
  local function energy(values_at, sources)
    local events = {}
    for at_s = 0, 11 do
      for _, source in ipairs(sources or { "gpu" }) do
        local values = values_at(at_s)
        events[#events + 1] = next(values)
            and { type = "server", at_s = at_s, source = source, values = values }
          or nil
      end
    end
    -- 10 replies of 5 tokens, from 0.5 s to 10.5 s.
    local list = records.many(10, function(i)
      return { due_s = i - 0.5, ttft_ms = 600, frames = 5, gap_ms = 100 }
    end)
    return records.summarize(list, {}, events).energy
  end

  it("integrates power over the measured time, and adds exporters up", function()
    local found = energy(function(at_s)
      return { gpu_power_w = 100 + 10 * at_s }
    end, { "a", "b" })
    assert.near(2 * 1550, found.joules, 1)
    assert.near(62, found.joules_per_output_token, 0.1)
    assert.near(310, found.joules_per_request, 0.1)
  end)

  it("prefers the GPU's own counter, unless that moves in lumps", function()
    local function with_counter(every)
      return function(at_s)
        return {
          gpu_power_w = 100,
          gpu_energy_j_per_s = at_s > 0 and (at_s % every == 0 and 120 * every or 0) or nil,
        }
      end
    end
    assert.near(1200, energy(with_counter(1)).joules, 1e-6)
    assert.near(1000, energy(with_counter(8)).joules, 1e-6)
    local counter_alone = energy(function(at_s)
      return { gpu_energy_j_per_s = at_s > 0 and 100 * at_s or nil }
    end)
    assert.near(6000, counter_alone.joules, 1e-6)
  end)

  it("is absent without an exporter, or if one was lost early", function()
    assert.is_nil(energy(function()
      return { queue_length = 1 }
    end))
    assert.is_nil(energy(function(at_s)
      return { gpu_power_w = at_s < 3 and 100 or nil }
    end))
  end)
end)

describe("prices", function()
  it("charge cached, other input and output tokens, for each target", function()
    local list = records.many(4, function(i)
      return {
        due_s = i,
        input_tokens = 1000,
        cached_tokens = 600,
        frames = 100,
        tags = { target = i == 1 and "own" or "api" },
      }
    end)
    local api = { prices = { input = 2, cached = 0.5, output = 10 } }
    local each = (400 * 2 + 600 * 0.5 + 100 * 10) / 1e6
    local summary = records.summarize(list, { targets = { api = api, own = {} } })
    assert.near(3 * each, summary.cost, 1e-12)
    assert.near(3 * each / 400 * 1e6, summary.cost_per_m_output, 1e-9)
  end)
end)

describe("a plan's progress", function()
  it("takes back a pass that a later run overturns", function()
    local log, lines = require("benchlua.util.log"), {}
    local note = log.note
    finally(function()
      log.note = note
    end)
    log.note = function(words, ...)
      lines[#lines + 1] = words:format(...)
    end
    local function point(rate, why)
      local summary = require("benchlua.results.summarizer").new(require("support.records").run()):conclude()
      summary.verdict.valid = true
      return { dir = tostring(rate), params = { rate = rate }, summary = summary, pass = not why, why = why }
    end
    local tell = require("benchlua.studies.conduct").narrator({ kind = "plan", over = { "rate" } })
    tell(point(261), { point(261) })
    tell(point(300), { point(261, "is above the limit"), point(300, "overloads the server") })
    assert.same(
      { "  passes", "  overloads the server", "  rate=261 no longer counts: it is above the limit" },
      lines
    )
  end)
end)
