local tables = require("benchlua.util.tables")

local MIB = 2 ^ 20
local SOURCE = [[local bl = require("benchlua")
return bl.scenario({ target = { model = "m", tokenizer = false }, load = %s,
  dataset = function(ctx) return ctx.index <= %d and "item " .. ctx.index .. (" "):rep(1024):rep(%d / 1024) or nil end })]]

---A wire that keeps its jobs, and whose clock and gate a test moves.
local function fake_wire()
  local wire = { jobs = {}, commands = {}, now_s = 0, left_queue = 0, held_bytes = 0 }
  function wire.request(_, exchange, request, due_s, _, limit)
    local item = tonumber(request.body:match("item (%d+)"))
    wire.held_bytes = wire.held_bytes + #request.body
    table.insert(wire.jobs, { exchange = exchange, item = item, due_s = due_s, limit = limit })
  end
  function wire.command(_, kind, _, due_s)
    table.insert(wire.commands, { kind, due_s })
  end
  function wire.now()
    return wire.now_s
  end
  function wire.body_bytes()
    return wire.held_bytes
  end
  function wire.taken()
    return wire.left_queue
  end
  return wire
end

local function open(load, items, bytes, reply_s)
  local scenario =
    require("benchlua.run.scenario_file").source(SOURCE:format(load, items or 1e6, bytes or 0), "spec")
  local wire, records, events = fake_wire(), {}, {}
  local run = require("benchlua.run.lifecycle").new(scenario, { offline = true })
  run.client.loop = { wire = wire }
  function run.record(_, record)
    table.insert(records, record)
  end
  function run.event(_, event)
    table.insert(events, event)
  end
  local workload, slots = run.workloads[1], {}
  for _, stage in ipairs(workload.stages) do
    slots[stage] = stage.concurrency
  end
  local feeder = require("benchlua.workload.feeder").new(workload, workload.stages, slots, reply_s or 0)
  workload.feeder = feeder
  local function feed(now_s)
    wire.now_s = now_s
    repeat
    until feeder:feed(now_s) > now_s
  end
  return { workload = workload, feeder = feeder, wire = wire, feed = feed, records = records, events = events }
end

local function column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do
    values[i] = row[name]
  end
  return values
end

describe("a feeder", function()
  it("hands a schedule to the wire a second ahead, and no further", function()
    local load = open("{ rate = 2, requests = 6, arrivals = bl.arrivals.constant() }")
    load.feed(0)
    assert.same({ 0, 0.5, 1 }, column(load.wire.jobs, "due_s"))
    load.feed(1.6)
    assert.same({ 0, 0.5, 1, 1.5, 2, 2.5 }, column(load.wire.jobs, "due_s"))
    assert.same({ 1, 2, 3, 4, 5, 6 }, column(load.wire.jobs, "item"))
    assert.is_true(load.workload:is_running())
  end)

  it("builds no more of a backlog than the wire's queue holds, and records the rest as unsent", function()
    local load = open("{ rate = 10000, requests = 10000, arrivals = bl.arrivals.constant() }")
    load.feed(0)
    load.feed(2)
    local built = #load.wire.jobs
    assert.is_true(built <= 4096)
    assert.equal(10000 - built, load.feeder:backlog(2))
    load.workload:abort({ at_s = 2, timed_out = false })
    assert.equal(10000 - built, #load.records)
    assert.is_true(load.records[1].unsent)
    assert.equal("abort", load.wire.commands[1][1])
  end)

  it("keeps a closed loop's queue filled as slots take from it", function()
    local load = open("{ concurrency = 4, requests = 100000 }")
    load.feed(0)
    local first = #load.wire.jobs
    assert.is_true(first >= 8 and first <= 256)
    assert.equal(4, load.wire.jobs[1].limit)
    load.wire.left_queue = 10
    load.feed(1)
    assert.equal(first + 4, #load.wire.jobs, "six replies have ended, and lie unread")
    load.workload.open = load.workload.open - 6
    load.feed(1.001)
    assert.equal(first + 10, #load.wire.jobs)
    assert.equal(0, load.feeder:backlog(1))
  end)

  it("builds a large request for most slots, and 32 MiB more while those are leaving", function()
    local load = open("{ concurrency = 24, requests = 100 }", nil, 2 * MIB)
    load.feed(0)
    assert.equal(16, #load.wire.jobs)
    load.wire.left_queue = 16
    load.feed(1)
    assert.equal(16 + 15, #load.wire.jobs)
  end)

  it("builds only 32 MiB ahead if replies take far longer than building does", function()
    local load = open("{ concurrency = 24, requests = 100 }", nil, 2 * MIB, 1e6)
    load.feed(0)
    assert.equal(15, #load.wire.jobs)
  end)

  it("closes a timed closed loop on the wire, and gives its unsent items to the next stage", function()
    local load = open(
      "{ stages = { { concurrency = 1, duration = 1 }, { rate = 0, duration = 5 }, "
        .. "{ rate = 1, requests = 1 } } }"
    )
    load.feed(0)
    assert.same({ { "close", 1 } }, load.wire.commands)
    local jobs = tables.copy(load.wire.jobs)
    load.wire.left_queue = #jobs
    load.feed(1)
    for i = 3, #jobs do
      jobs[i].exchange:on_end({ outcome = "dropped" })
    end
    load.feed(6)
    assert.equal(#jobs + 1, #load.wire.jobs)
    assert.same({ 3, 6 }, { load.wire.jobs[#jobs + 1].item, load.wire.jobs[#jobs + 1].due_s })
    assert.same({ 0, 1, 6 }, column(load.events, "start_s"))
  end)

  it("keeps the items of a timed stage that were built only after the last stage had begun", function()
    local load = open("{ stages = { { concurrency = 1, duration = 1 }, { concurrency = 1, requests = 9 } } }")
    load.feeder:plan_closed(load.feeder.stage, 0, 0)
    load.feed(1)
    local first = load.wire.jobs[1]
    assert.same({ 1, "1" }, { first.item, first.exchange.tags.stage })
    first.exchange:on_end({ outcome = "dropped" })
    assert.same({ 1 }, load.feeder.spare)
  end)

  it("ends with its dataset, and then allows the drain", function()
    local load = open("{ concurrency = 2, drain = 7 }", 3)
    load.feed(0)
    assert.same({ 1, 2, 3 }, column(load.wire.jobs, "item"))
    assert.equal(7, load.feeder:drain_deadline())
  end)
end)
