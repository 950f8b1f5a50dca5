-- What is said of a simulated engine with known costs and one fault at a time.
local across = require("benchlua.explain.across")
local engine = require("support.batching_engine")
local figures = require("benchlua.metrics.figures")
local observation = require("benchlua.record.observation")
local records = require("support.records")
local rng = require("benchlua.api.rng")
local summarizer = require("benchlua.results.summarizer")
local tables = require("benchlua.util.tables")

local function explain(list, scenario, events)
  local run = records.run(scenario)
  local counter, seen = summarizer.new(run), observation.new(run)
  for _, record in ipairs(records.by_end(list)) do
    observation.show(seen:read(record), { counter })
  end
  for _, event in ipairs(events or {}) do
    counter:event(event)
  end
  counter:event({ type = "end", at_s = 0, complete = true })
  local kept = #counter.explainer.sample.requests
  local summary = counter:conclude()
  for _, why in ipairs(summary.why) do
    assert(figures.value(summary, why.figure), why.figure)
  end
  return summary, kept
end

local function causes(summary)
  local names = {}
  for i, why in ipairs(summary.why) do
    names[i] = why.cause
  end
  return table.concat(names, " ")
end

local function chat(options)
  return engine.arrivals(tables.union({ rate = 6, count = 120, prompt = 200, reply = 40 }, options or {}))
end

local function served(options, ...)
  return (engine.serve(options, ...))
end

local function near(expected, value, share)
  assert.near(expected, value, expected * (share or 0.05))
end

local function scrapes(values)
  local events = { { type = "stage", phase = "measure", start_s = 0, at_s = 0 } }
  for second = 1, 11 do
    events[second + 1] = { type = "server", source = "default", at_s = second, values = values }
  end
  return events
end

local TWO = { workloads = { chat = { slo = { itl = 0.1, ttft = 5 } }, long = {} } }

local function beside_long_prompts(chunk)
  local long = chat({
    rate = 0.5,
    count = 10,
    prompt = 6000,
    reply = 4,
    seed = 1,
    fields = { tags = { workload = "long" } },
  })
  return explain(
    served({ chunk = chunk, token = 0.06 }, chat({ fields = { tags = { workload = "chat" } } }), long),
    tables.copy(TWO)
  )
end

describe("a healthy run", function()
  it("gets no cause, and the engine's costs", function()
    for seed = 1, 5 do
      local summary = explain(served({}, chat({ seed = seed, rate = 2 * seed })))
      assert.equal("", causes(summary))
      near(20, summary.engine.step_ms)
      near(0.2, summary.engine.step_ms_per_stream)
      near(0.05, summary.engine.prefill_ms_per_token)
      assert.equal(0, summary.engine.preemptions)
    end
  end)

  it("gets none from a hosted API whose first tokens come when they like", function()
    local random = rng.new(rng.key(0, "hosted"))
    local summary = explain(records.many(200, function(i)
      return {
        due_s = i / 7,
        ttft_ms = 300 + 400 * random:float(),
        frames = 40,
        gap_ms = 20,
        input_tokens = 100 + i,
      }
    end))
    assert.equal("", causes(summary))
    assert.is_nil(summary.engine.prefill_ms_per_token)
  end)

  it("takes uneven gaps for no slow replica", function()
    local random, list = rng.new(rng.key(0, "uneven")), served({}, chat({ reply = 14 }))
    for _, record in ipairs(list) do
      for i, gap in ipairs(record.itl_ms) do
        record.itl_ms[i] = gap * (0.1 + 1.8 * random:float())
      end
    end
    assert.equal("", causes(explain(list)))
  end)

  it("takes text that a parser held back for no preemption", function()
    local list = served({}, chat())
    for i = 1, #list, 3 do
      local gaps = list[i].itl_ms
      for _ = 1, 15 do
        gaps[5] = gaps[5] + table.remove(gaps, 6)
      end
    end
    assert.equal(0, explain(list).engine.preemptions)
  end)

  it("takes two equal replicas behind one address for no preemption", function()
    local list = served({}, chat({ prompt = 900, rate = 3 }))
    local other = served({}, chat({ prompt = 900, rate = 3, seed = 1 }))
    local summary = explain(table.move(other, 1, #other, #list + 1, list))
    assert.is_nil(summary.engine.preemptions)
    assert.is_nil(causes(summary):find("preemption"))
  end)

  it("is not blamed for the first use of each prefix", function()
    local scenario = { workloads = { default = { dataset = { options = { groups = 500 } } } } }
    local list = served({}, chat({ prompt = 600, rate = 2, fields = { shared_tokens = 380 } }))
    assert.equal("", causes(explain(list, scenario)))
  end)

  it("shows nothing if no request succeeded", function()
    local summary = explain({ records.failure("http") })
    assert.same({ "", {} }, { causes(summary), summary.engine })
  end)
end)

describe("the first cause", function()
  it("is queue under a cap on sequences", function()
    local summary = explain(served({ cap = 5 }, chat()))
    assert.equal("queue", causes(summary))
    assert.equal(5, summary.engine.max_running)
    assert.matches("in vLLM, --max-num-seqs", summary.why[1].advice, 1, true)
  end)

  it("is queue for want of KV cache, when prompts of any length wait for room", function()
    local load = engine.closed_loop({ concurrency = 12, count = 150, prompt = 0, reply = 0 })
    for i, like in ipairs(chat({ count = #load, prompt = 1500, reply = 20 })) do
      load[i].prompt, load[i].reply = like.prompt * (1 + i % 2), like.reply
    end
    local function advised(options, scraped)
      local why = explain(served(options, load), nil, scraped and scrapes(scraped)).why[1]
      assert.equal("queue", why.cause)
      return (why.advice:find("max%-num%-seqs") and "S" or "") .. (why.advice:find("KV") and "K" or "")
    end
    assert.equal("K", advised({ kv = 9000, token = 0.005 }))
    assert.equal("K", advised({ kv = 9000, token = 0.005 }, { queue_length = 8, kv_cache_usage = 0.86 }))
    assert.equal("S", advised({ cap = 4, token = 0.005 }))
    assert.equal("S", advised({ cap = 4, token = 0.005 }, { queue_length = 8, kv_cache_usage = 0.4 }))
    for _, request in ipairs(load) do
      request.prompt = 2000
    end
    -- With prompts of one length, the two limits look alike from outside.
    assert.equal("SK", advised({ kv = 9000, token = 0.005 }))
  end)

  it("is no cap on sequences when prompts take all of the steps", function()
    local fields = { server_ms = { queue = 5000 } }
    local long = chat({ rate = 1.8, count = 16, prompt = 6000, reply = 8, seed = 1, fields = fields })
    local list = served({ token = 0.1 }, chat({ rate = 10, count = 80, fields = fields }), long)
    for _, why in ipairs(explain(list, nil, scrapes({ queue_length = 9, kv_cache_usage = 0.3 })).why) do
      assert.not_matches("max-num-seqs", why.advice, 1, true)
    end
  end)

  it("is followed by a failed cache, with no share, when the queue hides what that cost", function()
    local scenario = { workloads = { default = { dataset = { options = { groups = 2 } } } } }
    local fields = { shared_tokens = 150, cached_tokens = 20 }
    local why = explain(served({ cap = 3 }, chat({ fields = fields })), scenario).why
    assert.same({ "queue", "cache_miss" }, { why[1].cause, why[2].cause })
    assert.is_nil(why[2].share)
    assert.matches("^Give the KV cache more room", why[2].advice)
  end)

  it("is client alone when late sends came in a burst, though that made the server queue", function()
    local load = chat()
    for _, request in ipairs(load) do
      local lag_ms = request.sent > 5000 and math.max(0, 15000 - request.sent) or 0
      request.fields = { due_s = request.sent / 1000, lag_ms = lag_ms }
      request.sent = request.sent + lag_ms
    end
    assert.equal("", causes(explain(served({ cap = 12 }, chat()))))
    assert.equal("client", causes(explain(served({ cap = 12 }, load))))
  end)

  it("is not queue if the server's own timings deny it", function()
    local list = served({ cap = 4 }, chat({ fields = { server_ms = { queue = 0.1 } } }))
    assert.equal("unknown", explain(list).why[1].cause)
  end)

  it("is queue for replies that are not streamed, if the server shows one", function()
    local list = served({ cap = 4 }, chat())
    for _, record in ipairs(list) do
      record.ttft_ms, record.itl_ms = nil, {}
    end
    local why = explain(list, nil, scrapes({ queue_length = 9 })).why[1]
    assert.same({ "queue", "e2el.p50" }, { why.cause, why.figure })
  end)

  it("is interference beside long prompts, in one chunk or in several", function()
    for _, chunk in ipairs({ 16384, 2048 }) do
      local summary = beside_long_prompts(chunk)
      assert.same(
        { "interference", "itl{workload=chat}.p99" },
        { summary.why[1].cause, summary.why[1].figure }
      )
      assert.matches("paused %d+ times, always for another request's prefill", summary.why[1].evidence)
      near(0.06, summary.engine.prefill_ms_per_token)
      local miss = summary.slo_misses[1]
      assert.same(
        { 1, "chat", "itl", 100, 120 },
        { #summary.slo_misses, miss.workload, miss.limit, miss.limit_ms, miss.requests }
      )
      assert.equal(120 - miss.missed, math.floor(120 * summary.by_tag.workload.chat.slo_attainment + 0.5))
    end
    assert.same({}, beside_long_prompts(256).slo_misses)
  end)

  it("sets no long prompts apart when all have one length", function()
    local list = chat({ rate = 1, count = 40, reply = 200 })
    for _, request in ipairs(list) do
      request.prompt = 4000
    end
    local why = explain(served({ chunk = 16384 }, list)).why
    assert.equal("interference", why[1].cause)
    assert.not_matches("long prompt", why[1].advice)
  end)

  it("advises no cap on long prompts to a server that has none", function()
    local words = require("benchlua.explain.advice").words
    assert.matches("--long-prefill-token-threshold", words("interference", "ttft", "vllm"), 1, true)
    assert.not_matches("long prompt", words("interference", "ttft", "mock"))
  end)

  it("says that nothing queued only if the server's metrics agree", function()
    local function evidence(scraped)
      local case = { account = {}, facts = {}, engine = 1, context = { slow_steps = { {} } }, who = "" }
      case.scraped = scraped
      return (require("benchlua.explain.evidence").BY_CAUSE.interference(case))
    end
    assert.matches("Nothing queued", evidence({ queue_length = { max = 0 } }))
    assert.not_matches("Nothing queued", evidence({ queue_length = { max = 1 } }))
  end)

  it("is prefill for long prompts with the engine to themselves", function()
    assert.equal(
      "prefill",
      causes(explain(served({}, chat({ rate = 0.1, count = 20, prompt = 9000, reply = 6 }))))
    )
  end)

  it("is preemption in a small KV cache, though most of the time goes to waiting", function()
    local list, preemptions =
      engine.serve({ kv = 2500 }, chat({ reply = 200, prompt = 100, rate = 3, count = 80 }))
    local summary = explain(list)
    assert.equal("preemption", summary.why[1].cause)
    assert.is_true(preemptions > 10)
    near(preemptions, summary.engine.preemptions, 0.1)
    assert.equal(30, explain(list, nil, scrapes({ preemptions_per_s = 3 })).engine.preemptions)
    assert.is_nil(causes(explain(list, nil, scrapes({ preemptions_per_s = 0 }))):find("preemption"))
  end)

  it("is batch when streams slow the steps", function()
    local list = served({ stream = 1.5 }, chat({ rate = 11, prompt = 30 }))
    assert.equal("batch", causes(explain(list)))
    local why = explain(list, nil, scrapes({ draft_acceptance_rate = 0.2 })).why[1]
    assert.matches("accepted 20%", why.evidence, 1, true)
    assert.matches("^Draft fewer", why.advice)
  end)

  it("is not batch for the sake of a workload that bears next to none of it", function()
    local function slotted(workload, options)
      local list = engine.closed_loop(options)
      for _, request in ipairs(list) do
        request.fields.tags = { workload = workload }
      end
      return list
    end
    local long = chat({ count = 3, prompt = 6000, fields = { tags = { workload = "long" } } })
    for i, request in ipairs(long) do
      request.sent, request.reply = 5000 + 2000 * i, 2
    end
    local streams = slotted("chat", { concurrency = 2, count = 6, prompt = 20, reply = 80 })
    local summary =
      explain(served({ stream = 15, chunk = 16384 }, streams, long), { workloads = { chat = {}, long = {} } })
    assert.equal("interference", causes(summary))
  end)

  it("is batch when many workloads bear a small part of it each", function()
    local list, workloads = served({ stream = 1.5 }, chat({ rate = 11, prompt = 30 })), {}
    for i, record in ipairs(list) do
      record.tags = { workload = "w" .. i % 40 }
      workloads[record.tags.workload] = {}
    end
    assert.equal("batch", causes(explain(list, { workloads = workloads })))
  end)

  it("is cache_miss when shared prefixes are computed again", function()
    local scenario = { workloads = { default = { dataset = { options = { groups = 2 } } } } }
    local list = served({}, chat({ prompt = 3000, rate = 2, fields = { shared_tokens = 2000 } }))
    assert.equal("cache_miss", explain(list, scenario).why[1].cause)
  end)

  it("is cache_miss when conversations' histories are, but not for unrelated turns", function()
    for _, grows in ipairs({ true, false }) do
      local load = chat({ rate = 1, reply = 10 })
      for i, request in ipairs(load) do
        request.fields = { session = math.ceil(i / 6), turn = (i - 1) % 6 + 1 }
        request.sent, request.prompt = 1000 * i, grows and 400 * request.fields.turn or 6 * request.prompt
      end
      assert.equal(grows and "cache_miss" or "", causes(explain(served({}, load))))
    end
  end)

  it("is replica when one is slower, named or behind a load balancer", function()
    for _, named in ipairs({ true, false }) do
      local list = served({}, chat({ fields = { tags = { replica = named and "a" or nil } } }))
      local slow =
        served({ step = 45 }, chat({ seed = 1, fields = { tags = { replica = named and "b" or nil } } }))
      local summary = explain(table.move(slow, 1, #slow, #list + 1, list))
      assert.equal("replica", causes(summary))
      assert.matches(
        named and "^On b, 120 requests" or "behind one address: 120 requests",
        summary.why[1].evidence
      )
    end
  end)

  it("is network only with a round trip to show for it", function()
    assert.equal("network", causes(explain(served({ delay = 80 }, chat({ fields = { connect_ms = 80 } })))))
    local tunnel = { { type = "ready", at_s = 0, round_trips_ms = { default = 83 } } }
    assert.equal("network", causes(explain(served({ delay = 80 }, chat()), nil, tunnel)))
    assert.equal("", causes(explain(served({ delay = 80 }, chat()))))
    tunnel[1].round_trips_ms.default = 400
    assert.equal("", causes(explain(served({ delay = 80 }, chat()), nil, tunnel)))
  end)

  it("is buffering when tokens come in blocks", function()
    local list = served({}, chat())
    for _, record in ipairs(list) do
      record.ttft_ms = record.e2el_ms - 0.01 * #record.itl_ms
      for i in ipairs(record.itl_ms) do
        record.itl_ms[i] = 0.01
      end
    end
    assert.equal("buffering", causes(explain(list)))
  end)

  it("is client when requests wait for the load's own slots", function()
    local list = served({}, chat())
    for i, record in ipairs(list) do
      record.due_s = record.due_s - i / 20
    end
    local why = explain(list).why[1]
    assert.same({ "client", "ttft_due.p50" }, { why.cause, why.figure })
  end)

  it("is unknown when the server freezes, though prompts arrive meanwhile", function()
    assert.equal("unknown", explain(served({ freeze = { 8000, 3000 } }, chat())).why[1].cause)
  end)

  it("is unknown when a steady server misses its SLO", function()
    assert.equal("unknown", causes(explain(served({}, chat()), { slo = { tpot = 0.01 } })))
  end)
end)

describe("a closed loop of equal lengths", function()
  local function waves(options, concurrency, prompt)
    local load =
      engine.closed_loop({ concurrency = concurrency, count = 5 * concurrency, prompt = prompt, reply = 64 })
    return explain(served(options, load))
  end

  it("is healthy while it is light", function()
    for _, concurrency in ipairs({ 1, 4, 8 }) do
      local summary = waves({ step = 16, stream = 0.1, token = 0.06 }, concurrency, 256)
      assert.equal("", causes(summary))
      near(16, summary.engine.step_ms)
    end
  end)

  it("waits behind its own prompts, and not in a queue", function()
    local summary = waves({}, 16, 2000)
    assert.equal("interference", causes(summary))
    assert.equal(16, summary.engine.max_running)
  end)

  it("shows a cap, a large batch and long prompts", function()
    assert.equal("queue", causes(waves({ cap = 4 }, 16, 128)))
    assert.equal("batch", causes(waves({ stream = 1 }, 40, 32)))
    assert.equal("prefill", causes(waves({}, 1, 8000)))
  end)
end)

describe("a long run", function()
  it("is explained from a bounded sample", function()
    local list = served({ cap = 4 }, chat({ count = 5000, reply = 9, rate = 17 }))
    local summary, kept = explain(list)
    assert.is_true(kept <= 2000)
    assert.equal("queue", causes(summary))
    assert.equal(4, summary.engine.max_running)
    near(20, summary.engine.step_ms)
    near(0.05, summary.engine.prefill_ms_per_token)
    assert.equal("", causes(explain(served({}, chat({ count = 5000, reply = 9, rate = 17 })))))
  end)
end)

describe("across runs", function()
  it("a sweep bends where the server fills up", function()
    local points = {}
    for i, rate in ipairs({ 1, 2, 4, 12, 24 }) do
      points[i] = {
        label = "rate=" .. rate,
        load = rate,
        summary = explain(served({ cap = 8 }, chat({ rate = rate }))),
      }
    end
    local bend = across.bend(points)
    assert.same({ 4, "queue" }, { bend.index, bend.cause })
    assert.matches("between rate=4 and rate=12", bend.sentence)
    assert.is_nil(across.bend({ unpack(points, 1, 3) }))
  end)

  it("only the cost that changed is named", function()
    local before = { (explain(served({}, chat()))) }
    local changes = across.changes(before, { (explain(served({ token = 0.08 }, chat({ seed = 1 })))) })
    assert.same({ 1, "prefill_ms_per_token" }, { #changes, changes[1].cost })
    near(0.6, changes[1].change)
    assert.same({}, across.changes(before, { (explain(served({}, chat({ seed = 2 })))) }))
  end)
end)
