local api = require("benchlua.api.scrape")
local log = require("benchlua.util.log")
local prometheus = require("benchlua.util.prometheus")
local scrape = require("benchlua.run.scrape")
local server_readings = require("benchlua.metrics.server_readings")

describe("Prometheus text", function()
  it("is read in all its spellings", function()
    local metrics = prometheus.parse(table.concat({
      "# HELP a:b A {help} text",
      "# TYPE a:b counter",
      'a:b{x="} \\" 9",y="\\\\"} 1.5e3 1700000000',
      '  a:b { x = "2", }\t-2',
      "# TYPE h histogram",
      'h_bucket{le="+Inf"} 3 # {trace="x"} 1',
      "h_sum 4",
      "gone NaN",
      "gone +Inf",
      "gone 0x10",
      'gone{x="open 1',
      "# TYPE odd_total gauge",
      "odd_total 7",
      "# EOF",
    }, "\r\n"))
    assert.same({
      ["a:b"] = {
        name = "a:b",
        counter = true,
        samples = { { labels = 'x="} \\" 9",y="\\\\"', value = 1500 }, { labels = ' x = "2", ', value = -2 } },
      },
      h_sum = { name = "h_sum", counter = true, samples = { { labels = "", value = 4 } } },
      odd_total = { name = "odd_total", counter = false, samples = { { labels = "", value = 7 } } },
    }, metrics)
  end)

  it("is told from a web page or JSON, and bounded", function()
    for body, why in pairs({
      ["<html>\nhello there\n</html>"] = "not in Prometheus",
      ['{"detail": "Not Found"}'] = "not in Prometheus",
      [("a 1\n"):rep(50001)] = "over 50,000",
      [(" "):rep(prometheus.MAX_BYTES + 1)] = "over 8 MiB",
    }) do
      assert.matches(why, select(2, prometheus.parse(body)))
    end
  end)

  it("survives long runs of any one character", function()
    for _, character in ipairs({ " ", "a", "{", '"', "\\", "#", "1", "\0" }) do
      for _, start in ipairs({ "", "a", 'a{b="', "a ", "# TYPE " }) do
        assert.truthy(prometheus.parse("ok 1\n" .. start .. character:rep(200000)).ok)
      end
    end
  end)
end)

describe("server figures", function()
  local function second_reading(first, second, names)
    local readings = server_readings.new(names or {}, false)
    readings:take(first, 1)
    return readings:take(second, 3).values
  end

  it("sum vLLM's engines, average its cache, and turn its counters into rates", function()
    local function page(hits, queries, tokens)
      return ([[
vllm:num_requests_waiting{engine="0"} 2
vllm:num_requests_waiting{engine="1"} 3
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.75
vllm:prefix_cache_hits_total %d
vllm:prefix_cache_queries_total %d
vllm:generation_tokens_total %d]]):format(hits, queries, tokens)
    end
    local gauges = { queue_length = 5, kv_cache_usage = 0.5 }
    assert.same(gauges, server_readings.new({}, false):take(page(9, 9, 9), 1).values)
    assert.same(
      { queue_length = 5, kv_cache_usage = 0.5, cache_hit_rate = 0.25, output_tokens_per_s = 50 },
      second_reading(page(900, 1000, 5000), page(910, 1040, 5100))
    )
    assert.is_nil(second_reading(page(9, 9, 9), page(9, 9, 9)).cache_hit_rate)
    assert.equal(20, second_reading(page(0, 0, 5000), page(0, 0, 40)).output_tokens_per_s) -- a restart
  end)

  it("have one name on SGLang, TGI and llama.cpp", function()
    for _, page in ipairs({
      'sglang:num_queue_reqs{priority=""} 4\nsglang:num_queue_reqs{priority="1"} 4\nsglang:num_running_reqs 2',
      "tgi_queue_size 4\ntgi_batch_current_size 2",
      "llamacpp:requests_deferred 4\nllamacpp:requests_processing 2",
    }) do
      assert.same({ queue_length = 4, running_requests = 2 }, second_reading(page, page))
    end
  end)

  it("have one name on other servers, and as routers spell them", function()
    local rates = { input_tokens_per_s = 40, output_tokens_per_s = 10 }
    for _, lines in ipairs({
      "sglang_num_queue_reqs 4;sglang_num_running_reqs 2;sglang_token_usage 0.5;"
        .. "sglang_prompt_tokens_total IN;sglang_generation_tokens_total OUT",
      "lmdeploy:num_requests_waiting 4;lmdeploy:num_requests_running 2;lmdeploy:gpu_cache_usage_perc 0.5;"
        .. "lmdeploy:prompt_tokens_total IN;lmdeploy:generation_tokens_total OUT",
      "trtllm_num_requests_waiting 4;trtllm_num_requests_running 2;trtllm_kv_cache_utilization 0.5;"
        .. "trtllm_prompt_tokens_total IN;trtllm_generation_tokens_total OUT",
      'nv_trt_llm_request_metrics{request_type="waiting"} 4;nv_trt_llm_request_metrics{request_type="max"} 512;'
        .. 'nv_trt_llm_request_metrics{request_type="scheduled"} 2;'
        .. 'nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="fraction"} 0.5;'
        .. 'nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type="used"} 900;'
        .. "# TYPE nv_llm_input_token_len histogram;nv_llm_input_token_len_sum IN;"
        .. "# TYPE nv_llm_output_token_len histogram;nv_llm_output_token_len_sum OUT",
      "dynamo_frontend_queued_requests 4;dynamo_frontend_active_requests 6;vllm_kv_cache_usage_perc 0.5;"
        .. "# TYPE dynamo_frontend_input_sequence_tokens histogram;dynamo_frontend_input_sequence_tokens_sum IN;"
        .. "dynamo_frontend_output_tokens_total OUT",
      "num_requests_waiting 4;num_requests_running 2;gpu_cache_usage_perc 0.5;"
        .. "prompt_tokens_total IN;generation_tokens_total OUT",
      "ray_vllm_num_requests_waiting 4;vllm:num_requests_running 2;vllm_num_requests_running 2;"
        .. "aphrodite:kv_cache_usage_perc 0.5;atom:prompt_tokens_total IN;vllm_generation_tokens_total OUT",
    }) do
      local function page(input, output)
        return (lines:gsub(";", "\n"):gsub(" IN", " " .. input):gsub(" OUT", " " .. output))
      end
      rates.queue_length, rates.running_requests, rates.kv_cache_usage = 4, 2, 0.5
      assert.same(rates, second_reading(page(100, 100), page(180, 120)))
    end
  end)

  it("take llama.cpp's cache hits over all prompt tokens, which its own total is not", function()
    local page = "llamacpp:prompt_tokens_cached_total %d\nllamacpp:prompt_tokens_total %d"
    assert.equal(0.75, second_reading(page:format(0, 0), page:format(30, 10)).cache_hit_rate)
  end)

  it("count the ranks that share a batch once, and add up those that have their own", function()
    local function page(retracted)
      local lines = {}
      for rank = 0, 7 do
        local dp_rank = math.floor(rank / 4)
        local labels = ('{tp_rank="%d",pp_rank="%d",moe_ep_rank="%d",dp_rank="%d",model_name="a \\"b\\""}'):format(
          rank,
          rank % 2,
          rank,
          dp_rank
        )
        lines[#lines + 1] = ("sglang:num_running_reqs%s 4"):format(labels)
        lines[#lines + 1] = ("sglang:token_usage%s %g"):format(labels, 0.25 + dp_rank / 2)
        lines[#lines + 1] = ("sglang:num_retracted_requests_total%s %d"):format(labels, retracted)
      end
      lines[#lines + 1] = 'sglang:num_running_reqs{tp_rank="0",dp_rank="0",model_name="other"} 1'
      return table.concat(lines, "\n")
    end
    assert.same(
      { running_requests = 9, kv_cache_usage = 0.5, preemptions_per_s = 6, ["sglang:num_running_reqs"] = 9 },
      second_reading(page(0), page(6), { "sglang:num_running_reqs" })
    )
  end)

  it("count each GPU once, in the same units under DCGM's old and new names", function()
    local old = [[
DCGM_FI_DEV_POWER_USAGE{UUID="a",GPU_I_ID="1"} 300
DCGM_FI_DEV_POWER_USAGE{UUID="a",GPU_I_ID="2"} 300
DCGM_FI_DEV_POWER_USAGE{UUID="b"} 100
DCGM_FI_DEV_FB_USED{UUID="a",GPU_I_ID="1"} 512
DCGM_FI_DEV_FB_USED{UUID="a",GPU_I_ID="2"} 512
DCGM_FI_DEV_GPU_UTIL{UUID="b"} 80]]
    local new =
      "DCGM_FI_DEV_BOARD_POWER_WATTS 400\nDCGM_FI_DEV_GPU_UTIL_RATIO 0.8\nDCGM_FI_DEV_FB_USED_BYTES 1073741824"
    local expected = { gpu_power_w = 400, gpu_utilization = 0.8, gpu_memory_gb = 1.07374182 }
    assert.same(expected, second_reading(old, old))
    assert.same(expected, second_reading(new, new))
  end)

  it("include the names that were asked for, or an unknown exporter's own", function()
    assert.same(
      { jobs_total = 2 },
      second_reading("jobs_total 1\nfan 3", "jobs_total 5\nfan 3", { "jobs_total" })
    )
    assert.same({ fan = 3 }, server_readings.new({}, true):take("go_threads 9\nfan 3", 1).values)
  end)
end)

describe("scraping", function()
  local function target(url, path)
    return { url = url, backend = { metrics_path = path } }
  end

  ---Runs five seconds of scraping on a fake clock.
  local function scraped(host, answer)
    local seen, tasks, now = { requests = {}, events = {}, warnings = {} }, {}, 0
    local warn = stub(log, "warn", function(message, ...)
      table.insert(seen.warnings, message:format(...))
    end)
    local loop = { wire = {}, task = function() end, sleep = coroutine.yield }
    local run = { options = {}, client = { loop = loop, targets = host.targets } }
    run.scenario = { scrape = api.check(host.scrape), thresholds = host.thresholds or {} }
    function loop.start(_, _, task)
      table.insert(tasks, coroutine.create(task))
    end
    function loop.wire.now()
      return now
    end
    function run.client.call(_, call)
      assert.is_true(call.signed)
      table.insert(
        seen.requests,
        { target = call.target, url = call.url, path = call.path, headers = call.headers }
      )
      return answer(now)
    end
    function run.event(_, event)
      table.insert(seen.events, event)
    end
    local scraper = scrape.start(run)
    for second = 0, 4 do
      now = second
      for _, task in ipairs(tasks) do
        if coroutine.status(task) ~= "dead" then assert(coroutine.resume(task)) end
      end
    end
    scraper:finish()
    warn:revert()
    return seen
  end

  local function queue()
    return { status = 200, body = "tgi_queue_size 1" }
  end

  it("reads each server's own endpoint once a round, however many targets share it", function()
    local targets = { a = target("http://one/v1", "/metrics"), b = target("http://ONE:80/", "/metrics") }
    targets.c = target("http://two")
    local seen = scraped({ targets = targets }, queue)
    assert.equal(5, #seen.requests)
    assert.same({ target = targets.a, path = "/metrics" }, seen.requests[1])
    assert.same(
      { type = "server", at_s = 4, took_ms = 0, source = "a", values = { queue_length = 1 } },
      seen.events[5]
    )
    assert.same({}, scraped({ targets = targets, scrape = false }, queue).requests)
  end)

  it("drops a guessed endpoint without a word, unless a threshold needs it", function()
    local function missing()
      return { status = 404 }
    end
    local targets = { default = target("http://one", "/metrics") }
    local seen = scraped({ targets = targets }, missing)
    assert.same({ 1, 0 }, { #seen.requests, #seen.warnings })
    seen = scraped({ targets = targets, thresholds = { "server.queue_length.max < 5" } }, missing)
    assert.matches("no endpoint reported server.queue_length.*%-%-metrics", seen.warnings[1])
    seen = scraped({ targets = targets, thresholds = { "server.queue_lenght.max < 5" } }, queue)
    assert.matches("did you mean server.queue_length", seen.warnings[1])
  end)

  it("warns once of an endpoint that fails, and goes on trying", function()
    local seen = scraped({ targets = {}, scrape = "gpu:9400" }, function(now)
      if now == 1 or now == 2 then return nil, "connection refused" end
      return queue()
    end)
    assert.same({ 1, 3 }, { #seen.warnings, #seen.events })
    assert.matches("scraping gpu:9400 failed: connection refused", seen.warnings[1])
    assert.equal("http://gpu:9400/metrics", seen.requests[1].url)
  end)

  it("says once that a load balancer is in the way, and that a server restarted", function()
    for words, totals in pairs({
      ["load balancer"] = { 1e6, 5e6, 1e6, 5e6, 1e6 },
      ["restarted"] = { 1e6, 1e6, 5, 10, 15 },
    }) do
      local seen = scraped({ targets = {}, scrape = "one" }, function(now)
        return { status = 200, body = "vllm:generation_tokens_total " .. totals[now + 1] }
      end)
      assert.equal(1, #seen.warnings)
      assert.matches(words, seen.warnings[1])
    end
  end)

  it("gives a target's credentials to its own scheme, host and port alone", function()
    local own = target("https://one/v1")
    for url, expected in pairs({
      ["https://one:443/stats"] = own,
      ["http://one/stats"] = false,
      ["https://one:9400/metrics"] = false,
      ["https://one@two/metrics"] = false,
      ["https://one.two/metrics"] = false,
    }) do
      assert.equal(expected or nil, scraped({ targets = { own }, scrape = url }, queue).requests[1].target)
    end
  end)

  it("refuses settings that make no sense", function()
    for why, value in pairs({
      ["did you mean `every`"] = { evry = 1 },
      ["no HTTP address"] = "file:///etc/metrics",
      ["at least 0.05"] = { every = 0 },
      ["without labels"] = { metrics = { "a{b=1}" } },
    }) do
      assert.matches(why, tostring(select(2, pcall(api.check, value))), 1, true)
    end
  end)
end)

describe("server figures", function()
  local records = require("support.records")

  ---Each scrape is { source, seconds, body }.
  local function summarize(scrapes)
    local readers, events = {}, { { type = "stage", at_s = 0, start_s = 0, phase = "measure" } }
    for _, scraped in ipairs(scrapes) do
      local source, at_s, body = unpack(scraped)
      readers[source] = readers[source] or server_readings.new({}, false)
      local event = readers[source]:take(body, at_s)
      event.type, event.at_s, event.source = "server", at_s, source
      events[#events + 1] = event
    end
    return records.summarize({ records.reply() }, nil, events)
  end

  it("add up over endpoints, or average, or take the highest", function()
    local body = "vllm:num_requests_waiting %d\nvllm:kv_cache_usage_perc %g\nDCGM_FI_DEV_GPU_TEMP %d"
    local a, b = body:format(10, 0.2, 50), body:format(30, 0.6, 70)
    local summary = summarize({ { "a", 1, a }, { "b", 1, b }, { "b", 2, b }, { "a", 2, a } })
    local server = summary.server
    assert.same(
      { 2, 40, 40 },
      { server.queue_length.count, server.queue_length.min, server.queue_length.max }
    )
    assert.near(0.4, server.kv_cache_usage.mean, 1e-9)
    assert.same({ 70, 10 }, { server.gpu_temperature_c.min, summary.by_tag.source.a.server.queue_length.max })
  end)

  it("average a share over all engines, however they are spread over endpoints", function()
    local engine = 'vllm:kv_cache_usage_perc{engine="%d"} 0.25\n'
    local three = engine:format(0) .. engine:format(1) .. engine:format(2)
    local summary = summarize({ { "a", 1, three }, { "b", 1, "vllm:kv_cache_usage_perc 0.75" } })
    assert.equal(0.375, summary.server.kv_cache_usage.max)
  end)

  ---@return table? rate of output tokens, from one total a second; a string is the rest of the line
  local function rate_from(totals)
    local scrapes = {}
    for i, total in ipairs(totals) do
      local rest = type(total) == "string" and total or " " .. total
      scrapes[i] = { "a", i, "vllm:num_requests_running 4\nvllm:generation_tokens_total" .. rest }
    end
    local summary = summarize(scrapes)
    assert.equal(4, summary.server.running_requests.max)
    assert.same(summary.server.output_tokens_per_s, summary.by_tag.source.a.server.output_tokens_per_s)
    return summary.server.output_tokens_per_s
  end

  it("give no rate, not even an early one, if replicas answer in turn", function()
    local started = " %d\nprocess_start_time_seconds %d"
    for _, totals in ipairs({
      { 1e6, 5e6, 1e6 + 200 },
      { 5e6, 1e6, 5e6 + 200 },
      { 1e6, 2e6, 3e6, 1e6 + 300 },
      { 1e6, 1e6 + 100, 1e6 + 200, 1.1e6, 1.1e6 + 100, 1e6 + 500 },
      { 5e6, 0, 5e6 + 200 },
      { 100, 500, 110, 510, 120, 520, 130 },
      { '{pod="a"} 10', '{pod="b"} 900', '{pod="a"} 20', '{pod="b"} 910' },
      { started:format(100, 1700000009), started:format(200, 1700000000) },
      { started:format(1e6, 1700000000), started:format(5e6, 1700000009) },
    }) do
      assert.is_nil(rate_from(totals))
    end
  end)

  it("keep the true rate across a restart, a change of replica and a replica that joins", function()
    for _, totals in ipairs({
      { 5e6, 5e6 + 100, 5e6 + 200, 40, 140 },
      { 0, 100, 200, 100, 200, 300, 400 },
      { 1e6, 1e6 + 100, 1e6 + 200, 5e6, 5e6 + 100 },
      { '{w="a"} 0', '{w="a"} 100', '{w="a"} 200\nvllm:generation_tokens_total{w="b"} 5e6' },
    }) do
      assert.equal(100, rate_from(totals).max)
    end
  end)

  it("believe a load that rises steeply", function()
    assert.equal(90000, rate_from({ 0, 1, 2, 3, 90003, 180003 }).max)
  end)

  it("weigh a share by what it is a share of", function()
    local body = "vllm:prefix_cache_hits_total %d\nvllm:prefix_cache_queries_total %d"
    local scrapes = { { "a", 1, body:format(0, 0) }, { "a", 2, body:format(100, 100) } }
    scrapes[3] = { "a", 3, body:format(100, 10000) }
    assert.near(0.01, summarize(scrapes).server.cache_hit_rate.mean, 1e-9)
  end)

  it("do not take a counter's whole total for growth after a scrape that lacked it", function()
    local body, other = "vllm:generation_tokens_total %d", "vllm:num_requests_waiting 0"
    local scrapes = { { "a", 0, "" }, { "a", 1, body:format(1e7) }, { "a", 2, other } }
    scrapes[4] = { "a", 3, body:format(1e7 + 200) }
    local rate = summarize(scrapes).server.output_tokens_per_s
    assert.same({ 1, 100 }, { rate.count, rate.max })
  end)
end)
