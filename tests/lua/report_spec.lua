local collector = require("benchlua.report.collector")
local curves = require("benchlua.report.page.curves")
local estimate = require("benchlua.metrics.distribution").estimate
local expose = require("benchlua.report.expose")
local histogram = require("benchlua.native.histogram")
local html = require("benchlua.report.html")
local lines = require("benchlua.report.live.lines")
local markup = require("benchlua.report.markup")
local observation = require("benchlua.record.observation")
local prometheus = require("benchlua.util.prometheus")
local recent = require("benchlua.report.live.recent")
local screen = require("benchlua.report.live.screen")
local traffic = require("benchlua.report.traffic")

---A reply of five tokens, the first after 100 ms and the rest 100 ms apart.
local function reply(sent_s, fields)
  local record = {
    index = 1,
    phase = "measure",
    ok = true,
    due_s = sent_s,
    sent_s = sent_s,
    end_s = sent_s + 0.5,
    ttft_ms = 100,
    e2el_ms = 500,
    itl_ms = { 100, 100, 100, 100 },
    input_tokens = 7,
    output_tokens = 5,
  }
  for key, value in pairs(fields or {}) do
    record[key] = value
  end
  return observation.new({}):read(record)
end

local function sum(values)
  local total = 0
  for _, value in ipairs(values) do
    total = total + value
  end
  return total
end

describe("a chart's histogram", function()
  local uniform = histogram.new(0.002)
  for value = 1, 1000 do
    uniform:add(value)
  end

  it("gives percentiles within its precision, interpolated between ranks", function()
    for percent, exact in pairs({ [0] = 1, [50] = 500.5, [99] = 990.01, [100] = 1000 }) do
      assert.near(exact, estimate(uniform, percent), exact * 0.0011)
    end
    local two = histogram.new(0.002)
    two:add(10)
    two:add(20)
    assert.near(15, estimate(two, 50), 0.02)
    assert.is_nil(estimate(histogram.new(0.002), 50))
  end)

  it("counts the samples below any value, also after a merge with others of any size", function()
    local merged, others = histogram.new(0.002), histogram.new(0.002)
    for _, value in ipairs({ 1e9, 0, -5 }) do
      others:add(value)
    end
    merged:merge(uniform)
    merged:merge(others)
    assert.same({ 1003, -5, 1e9 }, { merged:range() })
    assert.same({ 0, 2, 1003 }, { merged:below(-6), merged:below(0.5), merged:below(2e9) })
    assert.near(502, merged:below(500.5), 1)
  end)
end)

describe("traffic over time", function()
  it("has the true rate, concurrency and token rate, in bounded slices, for any length of run", function()
    for _, count in ipairs({ 400, 100000 }) do
      local seen = traffic.new()
      for i = 0, count - 1 do
        seen:add(reply(i / 16))
      end
      local series = seen:series()
      local middle = math.floor(#series.sent / 2)
      assert.is_true(#series.sent <= 160)
      assert.near(16, series.sent[middle], 1e-6)
      assert.near(8, series.open[middle], 1e-6)
      assert.near(80, series.tokens[middle], 1e-3)
      assert.near(100, series.latency.itl.p99[middle], 1e-6)
      assert.near(count * 5, sum(series.tokens) * series.width_s, 1e-2)
      assert.near(count, sum(series.ok) * series.width_s, 1e-6)
    end
  end)

  it("counts tokens when they came", function()
    local seen = traffic.new()
    seen:add(reply(0, { itl_ms = { 6000, 6000, 6000 }, e2el_ms = 18100, end_s = 18.1, output_tokens = 4 }))
    local series, at = seen:series(), {}
    for i, rate in ipairs(series.tokens) do
      at[#at + 1] = rate > 0 and { (i - 1) * series.width_s, rate * series.width_s } or nil
    end
    assert.same({ { 0, 1 }, { 6, 1 }, { 12, 1 }, { 18, 1 } }, at)
  end)

  it("keeps failed requests out of latency and tokens, and unsent ones out of the sent", function()
    local seen = traffic.new()
    seen:add(reply(0, { ok = false }))
    seen:add(
      observation.new({}):read({ phase = "measure", ok = false, unsent = true, due_s = 0, end_s = 0.25 })
    )
    local series = seen:series()
    local function total(name)
      return sum(series[name]) * series.width_s
    end
    assert.same(
      { 2, 1, 1, 0, 0.25 },
      { total("due"), total("sent"), total("failed"), total("tokens"), total("waiting") }
    )
    assert.is_false(series.latency.ttft.p50[1])
  end)
end)

describe("the collector", function()
  it("keeps an even, bounded sample, even of a periodic workload", function()
    local gathered = collector.new()
    for i = 1, 50000 do
      gathered:request(reply(i / 100, { index = i, tags = { workload = "w" .. i % 4 } }))
    end
    local counts, late = { w0 = 0, w1 = 0, w2 = 0, w3 = 0 }, 0
    for _, request in ipairs(gathered.sample) do
      counts[request.workload], late = counts[request.workload] + 1, late + (request.index > 25000 and 1 or 0)
    end
    assert.is_true(#gathered.sample > 900 and #gathered.sample <= 2000)
    assert.near(0.5, late / #gathered.sample, 0.01)
    for _, count in pairs(counts) do
      assert.near(0.25, count / #gathered.sample, 0.01)
    end
  end)

  it("leaves the warm-up out of the distributions", function()
    local gathered = collector.new()
    gathered:request(reply(0, { phase = "warmup" }))
    gathered:request(reply(1))
    assert.same({ 2, 1, 4 }, { gathered.seen, gathered.latency.ttft:range(), (gathered.latency.itl:range()) })
  end)
end)

describe("a run's page", function()
  it("leaves the JIT as it was when it cannot be drawn", function()
    local compiles = jit.status()
    assert.has_error(function()
      html.write("unused", {}, {}, collector.new())
    end)
    assert.equal(compiles, (jit.status()))
  end)
end)

describe("the frontier", function()
  it("keeps the points that no other beats on both figures", function()
    local spots =
      { { x = 1, y = 10 }, { x = 2, y = 10 }, { x = 3, y = 30 }, { x = 2.5, y = 40 }, { x = 3, y = 50 } }
    assert.same({ spots[2], spots[3] }, curves.frontier(spots, "higher", "lower"))
    assert.same({ spots[1], spots[4], spots[5] }, curves.frontier(spots, "lower", "higher"))
  end)
end)

describe("markup", function()
  it("treats every string as text, in content and attributes", function()
    local element =
      markup.element("a.b.c", { title = '"><i>', "<i>&\27", false, nil, markup.element("b", 1) })
    assert.equal('<a class="b c" title="&quot;&gt;&lt;i&gt;">&lt;i&gt;&amp;\\x1b<b>1</b></a>', element.source)
  end)
end)

describe("the live view", function()
  local function after(seconds)
    local state = recent.new()
    state:event({
      type = "stage",
      at_s = 0,
      workload = "default",
      name = "spike",
      phase = "measure",
      rate = 4,
    })
    for tick = 1, seconds * 4 do
      state:request(reply(tick / 4, tick > 8 and { ttft_ms = 200 } or nil))
      state:tick({
        now_s = tick / 4,
        sent = tick,
        frames = 5 * tick,
        in_flight = 2,
        backlog = 0,
        planned_requests = 240,
      })
    end
    return state
  end

  it("states progress, time left, both rates and only recent latencies", function()
    assert.equal(
      "33% 0:20, 0:40 left, spike | 80 ok, 0 failed, 2 in flight | 4.00/s sent, 4.00/s asked | 20.0 tokens/s"
        .. " | TTFT p50 200.0 ms, p99 200.0 ms | ITL p50 100.0 ms, p99 100.0 ms",
      lines.plain(after(20), {})
    )
  end)

  it("counts the tokens of replies in flight", function()
    local state = recent.new()
    state:tick({ now_s = 2, sent = 1, frames = 30, in_flight = 1, backlog = 0 })
    assert.equal(15, state.window.tokens_per_s)
    state:request(reply(0, { output_tokens = 20 }))
    state:tick({ now_s = 4, sent = 2, frames = 60, in_flight = 1, backlog = 0 })
    assert.equal(60, state.window.tokens_per_s)
  end)

  it("names unsound figures", function()
    local state = after(2)
    state:request(reply(2, { unsound = "buffering" }))
    assert.matches("tpot and itl are unsound %(buffering%)", lines.plain(state, {}))
  end)

  it("says when the client is the trouble", function()
    local state = after(2)
    state:event({ type = "client", at_s = 2, cpu_s = 1, loop_gap_max_ms = 300 })
    assert.matches("client stalled$", lines.plain(state, {}))
  end)

  it("fits any width, and passes on no control code from a server", function()
    local state = after(70)
    state:request(
      reply(70, { ok = false, error = { kind = "server", message = "\27[2J\n" .. ("界"):rep(90) } })
    )
    for _, columns in ipairs({ 2, 20, 45, 80 }) do
      local written
      local display = screen.new(function(bytes)
        written = bytes
      end, false, true)
      display:draw(lines.panel(state, { name = ("x"):rep(200) }, columns - 1, true), columns, 24)
      local shown = written:gsub("\27%[2K", ""):gsub("^\r", ""):gsub("\27%[J$", "")
      assert.is_nil(shown:find("[%z\1-\9\11-\31]"))
      for line in shown:gmatch("[^\n]+") do
        assert.is_true(#line:gsub("界", "xx"):gsub("[\128-\191]", "") < columns, line)
      end
    end
  end)

  it("goes back over the rows that its lines wrapped into when the terminal narrowed", function()
    local written
    local display = screen.new(function(bytes)
      written = bytes
    end, false, true)
    local panel = { { { ("x"):rep(70) } }, { { "short" } } }
    display:draw(panel, 80, 24)
    display:draw(panel, 30, 24)
    assert.matches("^\r\27%[4A", written)
    display:draw(panel, 30, 24)
    assert.matches("^\r\27%[2A", written)
  end)
end)

describe("--metrics-listen", function()
  it("stays on loopback unless a host is named", function()
    assert.same({ "127.0.0.1", 9464 }, { expose.parse_address("9464") })
    assert.same({ "127.0.0.1", 9464 }, { expose.parse_address(":9464") })
    assert.same({ "0.0.0.0", 1 }, { expose.parse_address("0.0.0.0:1") })
    assert.same({ "::1", 80 }, { expose.parse_address("[::1]:80") })
    for _, wrong in ipairs({ "", "localhost", "70000", "::1:80", "http://a:1" }) do
      assert.has_error(function()
        expose.parse_address(wrong)
      end)
    end
  end)

  it("publishes counters and cumulative buckets, with labels escaped", function()
    local page
    local exposure = expose.new(function(published)
      page = published
    end)
    local tags = { workload = 'a"\\' }
    exposure:request(reply(0, { tags = tags }))
    exposure:request(reply(0, { tags = tags, ok = false, error = { kind = "http" } }))
    exposure:request(reply(0, { unsound = "buffering", quantities = { audio_s = 1.5 } }))
    exposure:tick({ now_s = 1, in_flight = 3, backlog = 0, sent = 5 })
    local labels = 'workload="a\\"\\\\",phase="measure"'
    for _, line in ipairs({
      "benchlua_requests_in_flight 3",
      'benchlua_quantity_total{workload="default",phase="measure",name="audio_s"} 1.5',
      'benchlua_unsound_total{workload="default",phase="measure",figure="tpot",reason="buffering"} 1',
      'benchlua_tpot_seconds_count{workload="default",phase="measure"} 0',
      "benchlua_errors_total{" .. labels .. ',kind="http"} 1',
      "benchlua_itl_seconds_bucket{" .. labels .. ',le="0.075"} 0',
      "benchlua_itl_seconds_bucket{" .. labels .. ',le="0.1"} 4',
      "benchlua_itl_seconds_bucket{" .. labels .. ',le="+Inf"} 4',
    }) do
      assert.truthy(page:find("\n" .. line .. "\n", 1, true), line)
    end
    assert.same({ labels = labels, value = 0.1 }, prometheus.parse(page).benchlua_ttft_seconds_sum.samples[1])
  end)
end)
