local loads = require("benchlua.api.load")
local plans = require("benchlua.workload.plan")
local constant = require("benchlua.arrivals.constant")

local NO_ITEMS = { put_back = function() end }

---The indexes and due times of a load's arrivals, over all its stages.
local function arrivals(fields, shard, seed)
  local load = loads.check(fields, "load")
  local stages = loads.stages(load, error)
  local plan = plans.new({ name = "default", load = load, stages = stages }, NO_ITEMS, seed or 0, shard)
  local indexes, times, start_s = {}, {}, 0
  for _, stage in ipairs(stages) do
    plan:begin(stage, start_s)
    for index, due_s in plan.next, plan do
      table.insert(indexes, index)
      table.insert(times, math.floor(due_s * 1e6 + 0.5) / 1e6)
    end
    start_s = plan.end_s or start_s
  end
  return indexes, times
end

describe("a plan", function()
  it("spaces a constant rate evenly, and leaves a stage's last moment to the next", function()
    local stages = { { rate = 10, duration = 0.3 }, { rate = 0, duration = 1 }, { rate = 2, requests = 2 } }
    local indexes, times = arrivals({ arrivals = constant(), stages = stages })
    assert.same({ 1, 2, 3, 4, 5 }, indexes)
    assert.same({ 0, 0.1, 0.2, 1.3, 1.8 }, times)
  end)

  it("meets a Poisson rate exactly, at times that the seed fixes", function()
    local load = { rate = 50, duration = 2 }
    local _, times = arrivals(load)
    assert.equal(100, #times)
    assert.same(times, select(2, arrivals(load)))
    assert.are_not.same(times, select(2, arrivals(load, nil, 1)))
  end)

  it("integrates a ramp", function()
    local _, times = arrivals({ arrivals = constant(), rate = { from = 0, to = 20 }, duration = 10 })
    assert.near(100, #times, 1)
    assert.near(5, times[26], 0.02)
  end)

  it("numbers the measured arrivals from 1 again after a warm-up", function()
    local indexes, times =
      arrivals({ arrivals = constant(), rate = 1, requests = 2, warmup = { requests = 2 } })
    assert.same({ { 1, 2, 1, 2 }, { 0, 1, 2, 3 } }, { indexes, times })
  end)

  it("deals each arrival to one shard, at the time that it has without shards", function()
    local load, dealt = { rate = 7, requests = 20 }, {}
    for shard = 0, 2 do
      local indexes, times = arrivals(load, { index = shard, count = 3 })
      for i, index in ipairs(indexes) do
        assert.is_nil(dealt[index])
        dealt[index] = times[i]
      end
    end
    assert.same(select(2, arrivals(load)), dealt)
  end)

  it("deals a closed loop in proportion to the shards' slots", function()
    local load = { concurrency = 3, requests = 9 }
    assert.same({ 1, 3, 4, 6, 7, 9 }, (arrivals(load, { index = 0, count = 2 })))
    assert.same({ 2, 5, 8 }, (arrivals(load, { index = 1, count = 2 })))
  end)

  it("ends when the pattern gives nil", function()
    local function three(ctx)
      return ctx.index < 3 and "250ms" or nil
    end
    assert.same({ 0, 0.25, 0.5 }, select(2, arrivals({ arrivals = three })))
  end)
end)
