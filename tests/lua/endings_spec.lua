local backends = require("benchlua.api.backend")
local exchanges = require("support.exchanges")
local json = require("benchlua.util.json")

local function play(events, options)
  local frames = {}
  for i, event in ipairs(events) do
    frames[i] = { i * 10, event }
  end
  return exchanges.play(frames, options)
end

local function ending(events, options)
  local record = play(events, options)
  return record.ok and "ok" or record.error.kind .. " " .. tostring(record.error.code)
end

local function chunk(delta, finish, index)
  return { choices = { { index = index, delta = delta, finish_reason = finish } } }
end

local A, STOP = chunk({ content = "a" }), chunk({}, "stop")

--- It knows nothing of any provider.
local NAIVE = backends.define({
  quantities = { pages = { unit = "pages" } },
  request = error,
  decode = function(event, out)
    out:text(event.text)
    out:usage(event.usage)
    out:timings(event.timings)
    if event.why then out:finish(event.why) end
  end,
})

describe("a finish reason", function()
  for expected, reasons in pairs({
    ok = "stop length tool_calls function_call end_turn max_tokens stop_sequence tool_use pause_turn STOP MAX_TOKENS"
      .. " COMPLETE eos_token eos limit word model_length model_context_window_exceeded max_output_tokens completed",
    ["server filtered"] = "content_filter content_filtered guardrail_intervened SAFETY RECITATION BLOCKLIST SPII"
      .. " PROHIBITED_CONTENT IMAGE_SAFETY LANGUAGE MODEL_ARMOR ERROR_TOXIC sensitive",
    ["server refused"] = "refusal",
    ["server aborted"] = "abort cancelled USER_CANCEL TIMEOUT insufficient_system_resource",
    ["server error"] = "error ERROR network_error MALFORMED_RESPONSE MALFORMED_FUNCTION_CALL malformed_model_output"
      .. " UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE OTHER NO_IMAGE",
  }) do
    it("makes any backend's reply " .. expected, function()
      for reason in reasons:gmatch("%S+") do
        assert.equal(expected, ending({ { text = "a" }, { why = reason } }, { backend = NAIVE }), reason)
      end
    end)
  end

  it("is not hidden by a gateway's own", function()
    assert.equal("server filtered", ending({ A, chunk({}, "content_filter"), STOP }))
    local mapped =
      { choices = { { delta = {}, finish_reason = "stop", native_finish_reason = "MALFORMED_RESPONSE" } } }
    assert.equal("server error", ending({ A, mapped }))
    assert.equal("server refused", ending({ chunk({ refusal = "No." }), STOP }))
    assert.equal(
      "server filtered",
      ending({ { promptFeedback = { blockReason = "OTHER" } } }, { backend = "gemini" })
    )
  end)
end)

describe("a reply with nothing in it", function()
  it("fails", function()
    assert.equal("server empty", ending({ "[DONE]" }))
    assert.equal(
      "server empty",
      ending({ chunk({ role = "assistant" }), STOP, { usage = { completion_tokens = 0 } } })
    )
    assert.equal(
      "server empty",
      ending({ { choices = { { message = { content = "" } } } } }, { framing = "body" })
    )
    assert.equal("server empty", ending({ { usage = { pages = 0 } } }, { backend = NAIVE, framing = "body" }))
    assert.equal("server empty", ending({ { why = "done" } }, { backend = NAIVE }))
  end)

  it("succeeds if that is right", function()
    assert.equal("ok", ending({ STOP }, { request = { max_tokens = 0 } }))
    assert.equal("ok", ending({ STOP, { usage = { prompt_tokens = 3, completion_tokens = 1 } } }))
    assert.equal("ok", ending({ { text = "" } }, { backend = "openai-audio", framing = "body" }))
  end)
end)

describe("fewer results than were asked for", function()
  local VECTOR = { embedding = "AAAA" }

  it("fail embeddings", function()
    local function of(input, data)
      return ending({ { data = data } }, { backend = "openai-embeddings", request = { input = input } })
    end
    assert.equal("ok", of({ "a", "b" }, { VECTOR, VECTOR }))
    assert.equal("ok", of({ 7, 8, 9 }, { VECTOR }))
    assert.equal("server incomplete", of({ "a", "b" }, { VECTOR }))
    assert.equal("server incomplete", of({ "a", "b" }, { VECTOR, { embedding = {} } }))
    assert.equal("server empty", of("a", {}))
  end)

  it("fail a ranking, unless top_n asked for so few", function()
    local function of(top_n)
      local request = { documents = { "a", "b" }, top_n = top_n }
      return ending({ { results = { { index = 0 } } } }, { backend = "rerank", request = request })
    end
    assert.same({ "server incomplete", "ok" }, { of(nil), of(1) })
  end)

  it("fail several choices, as does one that is open or filtered", function()
    local function of(last, outcome)
      return ending({ A, STOP, last, "[DONE]" }, { request = { extra = { n = 2 } }, outcome = outcome })
    end
    assert.equal("ok", of(chunk({ content = "b" }, "stop", 1)))
    assert.equal("server incomplete", of({}))
    assert.equal("truncated open_choice", of(chunk({ content = "b" }, nil, 1)))
    assert.equal("server filtered", of(chunk({ content = "b" }, "content_filter", 1)))
    assert.matches("^timeout", of(chunk({ content = "b" }, nil, 1), "timeout"))
  end)
end)

describe("a provider's usage, handed over as it came,", function()
  -- Each means 16 tokens in, 6 of them cached, and 40 out, 30 of them reasoning.
  for provider, usage in pairs({
    OpenAI = '"prompt_tokens":16,"completion_tokens":40,"total_tokens":56,"prompt_tokens_details":{"cached_tokens":6},'
      .. '"completion_tokens_details":{"reasoning_tokens":30}',
    ["OpenAI's responses"] = '"input_tokens":16,"output_tokens":40,"input_tokens_details":{"cached_tokens":6},'
      .. '"output_tokens_details":{"reasoning_tokens":30}',
    xAI = '"prompt_tokens":16,"completion_tokens":10,"total_tokens":56,"prompt_tokens_details":{"cached_tokens":6},'
      .. '"completion_tokens_details":{"reasoning_tokens":30}',
    Anthropic = '"input_tokens":8,"cache_read_input_tokens":6,"cache_creation_input_tokens":2,"output_tokens":40,'
      .. '"output_tokens_details":{"thinking_tokens":30}',
    Gemini = '"promptTokenCount":16,"cachedContentTokenCount":6,"candidatesTokenCount":10,"thoughtsTokenCount":30',
    ["Gemini's OpenAI route"] = '"prompt_tokens":16,"completion_tokens":10,"total_tokens":56,'
      .. '"prompt_tokens_details":{"cached_tokens":6}',
    DeepSeek = '"prompt_tokens":16,"completion_tokens":40,"prompt_cache_hit_tokens":6,"reasoning_tokens":30',
    ["a gateway"] = '"prompt_tokens":10,"completion_tokens":40,"total_tokens":56,"cached_tokens":6,"reasoning_tokens":30',
  }) do
    it("is understood for " .. provider, function()
      local r = play({ '{"text":"a","why":"stop","usage":{' .. usage .. "}}" }, { backend = NAIVE })
      assert.same({ 16, 6, 40, 30 }, { r.input_tokens, r.cached_tokens, r.output_tokens, r.reasoning_tokens })
    end)
  end

  it("may hold the backend's own quantities, which must be amounts", function()
    local function of(pages)
      return play({ { why = "stop", usage = { pages = pages, other = 1 } } }, { backend = NAIVE })
    end
    assert.same({ pages = 2.5 }, of(2.5).quantities)
    assert.matches("pages must be a number", of("2").error.message)
  end)
end)

it("a server's own timings are kept in milliseconds", function()
  for _, timings in ipairs({
    { time_to_first_token_ms = 20, generation_time_ms = 500 },
    { prompt_ms = 20, predicted_ms = 500 },
    { prompt_eval_duration = 2e7, eval_duration = 5e8 },
    { prompt_time = 0.02, completion_time = 0.5 },
  }) do
    local record = play({ { text = "a", why = "stop", timings = timings } }, { backend = NAIVE })
    assert.same({ prefill = 20, decode = 500 }, record.server_ms)
  end
end)

describe("the next turn after a tool call", function()
  local function next_body(name, events)
    local message = select(2, play(events, { backend = name })).message
    return json.decode(
      json.encode(backends.find(name).request({ model = "m", messages = { message } }, {}).json)
    )
  end

  it("has the signatures and the reasoning of OpenAI's imitators", function()
    local signed = { google = { thought_signature = "S" } }
    local message = next_body("openai-chat", {
      chunk({
        reasoning_content = "h",
        reasoning_details = { { type = "reasoning.text", index = 0, text = "h" } },
      }),
      chunk({
        reasoning_content = "m",
        reasoning_details = { { type = "reasoning.text", index = 0, text = "m" } },
      }),
      chunk(
        { tool_calls = { { id = "c", extra_content = signed, ["function"] = { name = "f" } } } },
        "tool_calls"
      ),
    }).messages[1]
    assert.same(signed, message.tool_calls[1].extra_content)
    assert.same({ { type = "reasoning.text", index = 0, text = "hm" } }, message.reasoning_details)
    assert.equal("hm", message.reasoning_content)
  end)

  it("has Anthropic's signed thinking", function()
    local content = next_body("anthropic", {
      { type = "content_block_start", index = 0, content_block = { type = "thinking", thinking = "" } },
      { type = "content_block_delta", index = 0, delta = { thinking = "hm" } },
      { type = "content_block_delta", index = 0, delta = { signature = "S" } },
      { type = "content_block_start", index = 1, content_block = { type = "redacted_thinking", data = "D" } },
      {
        type = "content_block_start",
        index = 2,
        content_block = { type = "tool_use", id = "c", name = "f" },
      },
      { type = "message_stop" },
    }).messages[1].content
    assert.same({ type = "thinking", thinking = "hm", signature = "S" }, content[1])
    assert.same({ "D", "tool_use" }, { content[2].data, content[3].type })
  end)

  it("has the encrypted reasoning of OpenAI's responses", function()
    local output = { { type = "reasoning", encrypted_content = "E" } }
    local input = next_body("openai-responses", {
      { type = "response.output_item.added", item = { type = "function_call", call_id = "c", name = "f" } },
      { type = "response.completed", response = { status = "completed", output = output } },
    }).input
    assert.same({ "E", "function_call" }, { input[1].encrypted_content, input[2].type })
  end)
end)
