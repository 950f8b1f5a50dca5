-- Expect: 8 ok, 4 failed, 2 cancelled. Sessions, hooks, targets and a backend of the user's own.
local bl = require("benchlua")
local TOOLS = { { type = "function", ["function"] = { name = "look", parameters = { type = "object" } } } }

local function sign(http)
  assert(http.method and http.url)
  http.headers["x-signature"] = bl.hex(bl.hmac_sha256("compat-secret", http.body))
end

return bl.scenario({
  targets = {
    chat = { model = "mock", api_key = "compat-key", headers = { ["x-team"] = "a" }, extra = { seed = 1 }, sign = sign },
    own = { model = "mock", backend = "lines", tokenizer = false, http2 = false, insecure = false },
  },
  mock = { ttft = "2ms" },
  scrape = false,
  load = { concurrency = 2, requests = 2 },
  dataset = function(ctx)
    return { messages = { { role = "user", content = "call " .. ctx.index } }, tools = TOOLS, target = "chat" }
  end,
  setup = function(ctx)
    assert(ctx:http({ target = "chat", path = "/v1/models", method = "GET" }).status == 200)
    ctx:spawn(function(background)
      background:sleep("10ms")
    end)
  end,
  teardown = function()
    bl.warn("torn %s", "down")
  end,
  check = function(_, request)
    return not request.refuse, "refused"
  end,
  session = function(ctx)
    local call = ctx:send(ctx.item)
    assert(call.ok and call.status == 200 and call.headers["content-type"] and call.ttft <= call.e2el)
    assert(call.tool_calls[1].name == "look" and call.tool_calls[1].id and bl.json.decode(call.tool_calls[1].arguments))
    assert(call.message.role == "assistant" and call.finish_reason and call.input_tokens > 0 and call.reasoning == "")
    ctx:sleep(0.01)
    local own = { prompt = "a b", max_tokens = 3, target = "own", own_field = "yes" }
    local replies = ctx:send_all({ own, own, { prompt = "c", max_tokens = 2, ignore_eos = true, target = "chat" } })
    assert(replies[1].output_tokens == 3 and replies[1].state.frames >= 3 and replies[3].text ~= "")
    assert(ctx:send({ prompt = "d", max_tokens = 5000, target = "chat", cancel = { frames = 2 } }).cancelled)
    local failed = ctx:send({ prompt = "e", target = "chat", headers = { ["x-mock-fault"] = "429" } })
    assert(failed.error.kind == "http" and failed.error.message and failed.status == 429)
    assert(ctx:send({ prompt = "f", max_tokens = 1, target = "chat", refuse = true }).error.kind == "check")
    ctx:record("steps", 7, { kind = "all" })
    ctx:fail("on purpose")
    assert(ctx:now() >= ctx.time)
  end,
  thresholds = { "custom.steps.mean == 7", "ttft{target=own}.count == 4", "sessions.error_rate == 100%" },
})
