local records = require("support.records")
local samples = require("benchlua.native.samples")
local thresholds = require("benchlua.metrics.thresholds")

local reply, many, summarize = records.reply, records.many, records.summarize

local function causes(summary)
  local list = {}
  for i, finding in ipairs(summary.verdict.findings) do
    list[i] = finding.cause
  end
  return list
end

describe("the figures", function()
  it("interpolate percentiles as numpy does, and mark thin ones", function()
    local ttft = summarize(many(101, function(i)
      return { ttft_ms = i * i }
    end)).metrics.ttft_ms
    assert.same(
      { 101, 1, 2601, 8281, 10000, 10201 },
      { ttft.count, ttft.min, ttft.p50, ttft.p90, ttft.p99, ttft.max }
    )
    assert.same({ "p95", "p99" }, { unpack(ttft.thin) })
    local few = summarize({ reply({ ttft_ms = 10 }), reply({ ttft_ms = 20 }) }).metrics.ttft_ms
    assert.same({ 15, 19, 5 }, { few.p50, few.p90, few.std })
  end)

  it("stay within 0.1% once samples outgrow their memory", function()
    local pool = samples.pool(4096)
    local set = pool:samples()
    for i = 1, 100000 do
      set:add(i * 7919 % 100000 + 1)
      pool:trim()
    end
    assert.is_false(set:moments().exact)
    for _, rank in ipairs({ 99, 49999, 98999 }) do
      assert.near(1, set:at_rank(rank) / (rank + 1), 0.001)
    end
    pool:close()
  end)

  it("count tokens, not chunks", function()
    local summary = summarize({ reply({ frames = 10, gap_ms = 40, output_tokens = 40 }) })
    assert.near(360 / 39, summary.metrics.tpot_ms.mean, 1e-6)
    assert.same(
      { 40, 9, 4 },
      { summary.metrics.itl_ms.mean, summary.metrics.itl_ms.count, summary.tokens.per_chunk }
    )
    local long = summarize({ reply({ frames = 125, gap_ms = 40, output_tokens = 500 }) })
    assert.near(100, long.throughput.peak_output_tokens_per_s, 5)
  end)

  it("count hidden tokens in the time when they were made", function()
    local early =
      reply({ ttft_ms = 10000, frames = 50, gap_ms = 20, output_tokens = 550, early_tokens = 501 })
    local late = reply({ frames = 50, gap_ms = 20, output_tokens = 550, late_tokens = 500 })
    late.e2el_ms, late.end_s = late.e2el_ms + 10000, late.end_s + 10
    for _, record in ipairs({ early, late }) do
      assert.near(50, summarize({ record }).throughput.peak_output_tokens_per_s, 3)
    end
  end)

  it("are unsound once over 1% of replies are, and each such reply misses its slo", function()
    local function with(count)
      return summarize(
        many(200, function(i)
          return { due_s = i, frames = 5, unsound = i <= count and "hidden_tokens" or nil }
        end),
        { slo = { tpot = 1 } }
      )
    end
    assert.is_nil(with(2).metrics.tpot_ms.unsound)
    assert.equal(0.99, with(2).slo_attainment)
    assert.same({ reason = "hidden_tokens", share = 0.015 }, with(3).metrics.tpot_ms.unsound)
    assert.matches("tpot is unsound in 3 of 200", with(3).warnings[1])
  end)

  it("show the wait for a slot, and judge the slo on it", function()
    local list = many(8, function(i)
      return { due_s = (i - 1) / 10, sent_s = (i - 1) / 2, ttft_ms = 500 }
    end)
    local summary = summarize(list, { slo = { e2el = 1 } })
    assert.same(
      { 500, 1900, 4 },
      { summary.metrics.e2el_ms.mean, summary.metrics.e2el_due_ms.mean, summary.duration_s }
    )
    assert.same({ 0.5, 0.25 }, { summary.throughput.goodput_per_s, summary.slo_attainment })
  end)

  it("leave out the probe, the warm-up, and what failed", function()
    local summary = summarize({
      reply({ phase = "probe", ttft_ms = 9000 }),
      reply({ phase = "warmup", ttft_ms = 9000 }),
      reply({ ttft_ms = 100 }),
      records.failure("server", { ttft_ms = 1 }),
      reply({ ok = false, cancelled = true, ttft_ms = 2 }),
    })
    local requests = summary.requests
    assert.same({ 3, 1, 1, 1 }, { requests.sent, requests.ok, requests.failed, requests.cancelled })
    assert.same(
      { 1, 100, 1 },
      { summary.metrics.ttft_ms.count, summary.metrics.ttft_ms.mean, summary.tokens.output }
    )
    assert.near(1 / 3, summary.error_rate, 1e-9)
  end)

  it("give steady rates that long replies do not lower", function()
    local summary = summarize(many(400, function(i)
      return { phase = i > 100 and "measure" or "warmup", due_s = i / 10, frames = 100, gap_ms = 100 }
    end))
    assert.near(1000, summary.steady.output_tokens_per_s, 10)
    assert.near(750, summary.throughput.output_tokens_per_s, 10)
    assert.is_nil(summarize({ reply(), reply({ due_s = 0.1 }) }).steady)
  end)
end)

describe("thresholds", function()
  local function judged(list, text)
    return summarize(list, { thresholds = { text } }).thresholds[1]
  end

  it("rank requests that timed out as the slowest", function()
    local list = many(95, function(i)
      return { due_s = i, ttft_ms = 100 }
    end)
    for i = 96, 100 do
      list[i] = records.failure("timeout", { due_s = i, pacing = "slot" })
    end
    assert.is_true(judged(list, "ttft.p90 < 101ms").pass)
    assert.is_false(judged(list, "ttft.p99 < 1h").pass)
  end)

  it("fail on a figure without samples", function()
    assert.is_false(judged({ reply() }, "tpot.p50 < 1h").pass)
    assert.is_false(judged({ reply() }, "ttft{kind=other}.p50 < 1h").pass)
  end)

  it("are refused if they make no sense", function()
    for _, text in ipairs({
      "tfft.p99 < 1s",
      "ttft < 1s",
      "ttft.p99 < 5%",
      "error_rate < 0",
      "ttft.p99 < baseline",
    }) do
      assert.has_error(function()
        thresholds.check({ text }, {})
      end)
    end
  end)
end)

describe("overload", function()
  it("is a queue that keeps growing, and not one that is merely busy", function()
    for seed = 1, 10 do
      local options = { seed = seed, duration_s = 60, slots = 4, service_s = 0.2, lengths = "exponential" }
      options.rate = 16
      assert.is_false(summarize(records.queue(options)).overloaded)
      options.rate = 26
      local summary = summarize(records.queue(options), { thresholds = { "ttft.p50 < 1h" } })
      assert.same(
        { true, true, false },
        { summary.overloaded, summary.verdict.valid, summary.thresholds[1].pass }
      )
    end
  end)

  it("is seen in a server that slows every reply instead of queueing", function()
    local options = { duration_s = 60, service_s = 0.5, crowding_s = 0.05, rate = 14 }
    assert.is_false(summarize(records.batcher(options)).overloaded)
    options.rate = 26
    assert.is_true(summarize(records.batcher(options)).overloaded)
  end)
end)

describe("the verdict", function()
  local function with(count, fields)
    return summarize(many(2000, function(i)
      local record = { due_s = i / 100, frames = 10 }
      for key, value in pairs(i <= count and fields or {}) do
        record[key] = value
      end
      return record
    end))
  end

  it("goes by the share of samples harmed, so one hiccup voids nothing", function()
    local late, first = { lag_ms = 60 }, { first_harmed = true, harmed_frames = 1, stamp_error_ms = 30 }
    local merged = { harmed_frames = 5, stamp_error_ms = 30 }
    assert.same({ {}, { "lag" } }, { causes(with(20, late)), causes(with(21, late)) })
    assert.same({ {}, { "stamps" } }, { causes(with(20, first)), causes(with(21, first)) })
    assert.same({ {}, { "stamps" } }, { causes(with(20, merged)), causes(with(21, merged)) })
  end)

  it("counts the time that slots stood empty", function()
    assert.same({}, causes(with(2000, { pacing = "slot", lag_ms = 20 })))
    assert.same({ "empty_slots" }, causes(with(2000, { pacing = "slot", lag_ms = 22 })))
  end)

  it("weighs a pause against the length of the run", function()
    local pause = { { type = "client", at_s = 1, loop_gap_max_ms = 300, stalled_ms = 300 } }
    assert.same({ "stall" }, causes(summarize({ reply(), reply({ due_s = 10 }) }, {}, pause)))
    assert.same({}, causes(summarize({ reply(), reply({ due_s = 3600 }) }, {}, pause)))
  end)

  it("blames the client for its own errors only", function()
    assert.same({ "client_error" }, causes(summarize({ reply(), records.failure("client") })))
    assert.same({}, causes(summarize({ records.failure("timeout"), records.failure("connect") })))
  end)
end)

describe("users who hang up before any content", function()
  local function with_waits(wait_ms)
    local list = many(20, function(i)
      return { due_s = i, ttft_ms = 100 }
    end)
    for i = 11, 20 do
      list[i].ok, list[i].cancelled, list[i].ttft_ms, list[i].end_s = false, true, nil, i + wait_ms / 1000
    end
    return summarize(list, { slo = { ttft = 0.3 }, thresholds = { "ttft.p90 < 300ms" } })
  end

  it("count for nothing if they left sooner than others were served", function()
    local summary = with_waits(20)
    assert.same({ true, 1 }, { summary.thresholds[1].pass, summary.slo_attainment })
  end)

  it("rank as slowest if they waited longer, and miss the slo if they waited past it", function()
    assert.same({ false, 1 }, { with_waits(250).thresholds[1].pass, with_waits(250).slo_attainment })
    assert.same({ false, 0.5 }, { with_waits(600).thresholds[1].pass, with_waits(600).slo_attainment })
  end)
end)

describe("the served rate", function()
  it("counts a session when its last turn has ended", function()
    local events = { { type = "stage", phase = "measure", start_s = 0, at_s = 0, rate = 10 } }
    local first_turns = many(100, function(i)
      events[i + 1] = { type = "session", phase = "measure", ok = true, turns = 2, tags = {} }
      events[i + 1].due_s, events[i + 1].end_s, events[i + 1].at_s = i / 10, i / 5, i / 5
      return { due_s = i / 10, ttft_ms = 10, frames = 1 }
    end)
    local summary = summarize(first_turns, { workloads = { default = { session = true } } }, events)
    assert.near(5, summary.load.served.per_s, 0.1)
  end)
end)

describe("the warnings", function()
  local function warnings_of(fields, events)
    return table.concat(summarize({ reply(fields) }, nil, events).warnings, "\n")
  end

  it("name an upload that is a real part of ttft", function()
    assert.matches("upload of the request took 60.0 ms of ttft's 100.0 ms", warnings_of({ upload_ms = 60 }))
    assert.equal("", warnings_of({ upload_ms = 60, ttft_ms = 2000 }))
    assert.equal("", warnings_of({ upload_ms = 2, ttft_ms = 4 }))
  end)

  it("tell a cut prompt from one that another tokenizer counts differently", function()
    assert.matches("cut 1 prompt", warnings_of({ input_tokens = 2048, asked_input_tokens = 8000 }))
    assert.matches("^Input tokens drift", warnings_of({ input_tokens = 7000, asked_input_tokens = 8000 }))
  end)

  it("tell cache hits that were meant from those that were not", function()
    assert.equal("", warnings_of({ input_tokens = 100, cached_tokens = 90, shared_tokens = 90 }))
    assert.matches("were cached", warnings_of({ input_tokens = 100, cached_tokens = 99, shared_tokens = 90 }))
    assert.matches("more cached than input", warnings_of({ input_tokens = 10, cached_tokens = 50 }))
  end)

  it("name an unmeasured stage in the middle, and no other", function()
    local function stages(...)
      local events = {}
      for i, phase in ipairs({ ... }) do
        events[i] = { type = "stage", at_s = i, start_s = i, name = "s" .. i, phase = phase }
      end
      return warnings_of({}, events)
    end
    assert.matches("unmeasured stage s2", stages("measure", "warmup", "measure"))
    assert.equal("", stages("warmup", "measure", "warmup"))
  end)
end)

describe("a backlog behind a cap", function()
  local function with_lag(share)
    return summarize(many(200, function(i)
      return { due_s = i / 40, sent_s = i / 12, lag_ms = share * (i / 12 - i / 40) * 1000 }
    end))
  end

  it("is the server's only if the client was on time", function()
    assert.same({ true, {} }, { with_lag(0).overloaded, causes(with_lag(0)) })
    assert.same({ false, { "lag" } }, { with_lag(0.35).overloaded, causes(with_lag(0.35)) })
  end)
end)

describe("lag from TLS handshakes", function()
  it("is cured by a warm-up", function()
    local list = many(32, function(i)
      return { pacing = "slot", sent_s = i / 100, lag_ms = i * 10, connect_ms = 5 }
    end)
    local summary = summarize(list, nil, { { type = "client", at_s = 1, cpu_s = 0.2, wire_cpu_s = 0.15 } })
    assert.matches("warm%-up", summary.verdict.findings[1].cure)
  end)
end)

describe("a damaged record that ends before it is due", function()
  it("still gives a duration", function()
    assert.equal(0, summarize({ reply({ due_s = 5, sent_s = 0, lag_ms = 100 }) }).duration_s)
  end)
end)
