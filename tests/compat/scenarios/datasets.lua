-- Expect: 22 ok, 0 failed, 0 cancelled. Datasets, arrivals, loads and helpers.
local bl = require("benchlua")
local input = bl.param("input", 40, "tokens in each prompt")

assert(bl.hex(bl.sha256("abc")):sub(1, 16) == "ba7816bf8f01cfea")
assert(bl.hex(bl.hmac_sha256("key", "The quick brown fox jumps over the lazy dog")):sub(1, 8) == "f7bc83f4")
assert(bl.base64("any") == "YW55" and bl.read("cities.csv"):find("Oslo") and type(bl.version) == "string")
assert(bl.json.encode({ bl.json.array(), bl.json.null }) == "[[],null]" and bl.json.decode('{"a":1}').a == 1)
assert(bl.rows("cities.csv"):get(1).city == "Oslo" and bl.rows("prompts.jsonl"):count() == 2)
assert(bl.media.image("https://example.org/a.png").type == "image_url" and bl.datasets.hf({ name = "a/b" }))

local own = bl.dataset({
  name = "own",
  size = function()
    return 2
  end,
  item = function(ctx)
    local rng = ctx.rng
    assert(rng:float() < 1 and rng:int(3, 3) == 3 and rng:normal(5, 0) == 5 and rng:exponential(1) >= 0)
    assert(rng:gamma(2, 1) > 0 and rng:zipf(1, 1) == 1 and rng:choice({ "a" }) == "a")
    assert(ctx:shared_rng("a"):float() < 1 and ctx.time and ctx.seed == 0 and ctx.workload == "own")
    assert(ctx:text(9, "k"):find(ctx:text(4, "k"), 1, true) == 1 and ctx:text(9) ~= ctx:text(9))
    assert(ctx.tokenizer:count("two words") == 2 and ctx:overhead() >= 0)
    local parts = { { type = "text", text = ctx:text(5) }, bl.media.image(ctx:image(8, 8, "k")) }
    return { messages = { { role = "user", content = parts } }, max_tokens = 2, tags = { kind = "image" } }
  end,
})

return bl.scenario({
  name = "compat",
  target = { url = "http://localhost:8000", backend = "openai-chat", timeout = "1m", idle_timeout = 30 },
  slo = { ttft = "1m", tpot = "1m", e2el = 60 },
  cost_per_hour = 2,
  max_in_flight = 100,
  workloads = {
    own = { dataset = own, load = { concurrency = 1 } },
    random = {
      dataset = bl.datasets.random({ input_tokens = input, output_tokens = { min = 2, max = 4 } }),
      load = { rate = 50, requests = 3, arrivals = bl.arrivals.poisson(), warmup = { requests = 1 } },
    },
    prefix = {
      dataset = bl.datasets.prefix({ input_tokens = 64, output_tokens = 2, groups = 1, share = 0.5 }),
      load = {
        arrivals = bl.arrivals.constant(),
        stages = {
          { name = "prime", requests = 1, concurrency = 1, measure = false },
          { name = "ramp", requests = 2, rate = { from = 20, to = 40 } },
          { name = "flat", duration = "100ms", rate = 30 },
        },
      },
    },
    sonnet = {
      dataset = bl.datasets.sonnet({ input_tokens = 120, output_tokens = 2, prefix_tokens = 20 }),
      load = { rate = 50, requests = 2, arrivals = bl.arrivals.gamma({ burstiness = 0.5 }) },
    },
    chats = {
      dataset = bl.datasets.sharegpt({ path = "chats.json", turns = true }),
      session = bl.conversation({ think = "10ms" }),
      load = { requests = 1, drain = "1m" },
    },
    file = {
      dataset = bl.datasets.file({ path = "prompts.jsonl" }),
      load = {
        requests = 4,
        rate = function(seconds)
          return 40 + seconds
        end,
      },
    },
    trace = {
      dataset = bl.datasets.trace({ path = "trace.jsonl" }),
      load = { arrivals = bl.arrivals.trace({ speed = 2 }) },
    },
    paced = {
      dataset = function(ctx)
        return { prompt = "item " .. ctx.index, max_tokens = 1, at = ctx.index / 100 }
      end,
      load = {
        duration = 10,
        arrivals = function(ctx)
          return ctx.index < 2 and ctx:item(ctx.index).at or nil
        end,
      },
    },
  },
  thresholds = { "error_rate < 1%", "ttft{workload=prefix,stage=ramp}.p99 < 1m", "ttft{kind=image}.count == 2" },
})
