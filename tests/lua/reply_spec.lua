local assemble = require("benchlua.reply.assemble")
local backend = require("benchlua.api.backend")
local error_text = require("benchlua.reply.error_text")
local json = require("benchlua.util.json")
local replies = require("benchlua.reply.decode")
local secrets = require("benchlua.util.secrets")

local FRAME = require("benchlua.native.wire").FRAME
local STRAY, UNFINISHED = FRAME.stray, FRAME.unfinished
local chat = backend.find("openai-chat")

local function delta(fields, finish)
  return json.encode({ choices = { { delta = fields, finish_reason = finish } } })
end

--- Frames come 10 ms apart. Each is a text, or { text, name =, kind = }.
local function play(frames, options)
  options = options or {}
  local out = replies.new(options.backend or chat, options.framing)
  for i, frame in ipairs(frames) do
    frame = type(frame) == "table" and frame or { frame }
    replies.frame(out, frame[1], frame.name, i / 100, frame.kind or 0)
  end
  return assemble(out, options.clean ~= false), out
end

local function custom(spec)
  spec.request = function() end
  return { backend = backend.define(spec) }
end

local function failure(frames, options)
  local reply = play(frames, options)
  assert.is_false(reply.ok)
  return reply.error.kind .. ": " .. reply.error.message
end

local A, STOP = delta({ content = "a" }), delta({}, "stop")

describe("a reply's times", function()
  it("count only frames with content", function()
    local usage = '{"choices":[],"usage":{"completion_tokens":3}}'
    local role, empty = delta({ role = "assistant", content = json.null }), delta({ content = "" })
    local reply, out = play({ role, empty, A, "", A, empty, A, STOP, usage, "[DONE]" })
    assert.same(
      { true, "aaa", 3, "stop" },
      { reply.ok, reply.text, reply.output_tokens, reply.finish_reason }
    )
    assert.same({ 0.03, 0.07, { 20, 20 }, 3 }, { out.first_s, out.last_s, out.itl_ms, out.frames })
  end)

  it("keep reasoning apart from the answer, and out of the next turn", function()
    local both = delta({ reasoning = "R", reasoning_content = "R" })
    local reply, out = play({ both, delta({ reasoning = "S" }), A, STOP })
    assert.same({ 0.01, 0.03, "RS" }, { out.first_s, out.first_answer_s, reply.reasoning })
    assert.same({ role = "assistant", content = "a" }, reply.message)
  end)

  it("have no first token for a whole body", function()
    local reply, out = play({ '{"choices":[{"message":{"content":"hi"}}]}' }, { framing = "body" })
    assert.same({ true, "hi", 0.01, {} }, { reply.ok, reply.text, out.last_s, out.itl_ms })
    assert.is_nil(out.first_s)
    assert.is_nil(out.first_answer_s)
  end)
end)

describe("tool calls", function()
  local function call(index, id, name, arguments)
    return delta({
      tool_calls = { { index = index, id = id, ["function"] = { name = name, arguments = arguments } } },
    })
  end
  local expected = { { id = "x", name = "f", arguments = "[1]" }, { id = "y", name = "g", arguments = "{}" } }

  it("are joined by index", function()
    local reply, out =
      play({ call(0, "x", "f", ""), call(1, "y", "g"), call(0, nil, nil, "[1"), call(0, "", "", "]"), STOP })
    assert.same(expected, reply.tool_calls)
    assert.equal("[1]", reply.message.tool_calls[1]["function"].arguments)
    assert.equal(4, out.frames)
  end)

  it("are told apart when every index is 0, or missing", function()
    assert.same(expected, play({ call(0, "x", "f", "[1]"), call(0, "y", "g"), STOP }).tool_calls)
    assert.same(
      expected,
      play({ call(nil, "x", "f", "["), call(nil, nil, nil, "1]"), call(nil, "y", "g"), STOP }).tool_calls
    )
  end)
end)

describe("counts", function()
  local function usage(input, output)
    return json.encode({ usage = { prompt_tokens = input, completion_tokens = output } })
  end

  it("are the last ones given, never a sum", function()
    local reply = play({ A, usage(5, 1), A, usage(nil, 2), usage(-1, nil), STOP })
    assert.same({ 5, 2 }, { reply.input_tokens, reply.output_tokens })
  end)

  it("are unknown where a gateway fills in zeros", function()
    local reply = play({ A, usage(0, 0), STOP })
    assert.same({}, { reply.input_tokens, reply.output_tokens })
    assert.equal(0, play({ usage(5, 0), STOP }).output_tokens)
  end)

  it("must be whole numbers", function()
    assert.matches("malformed: .*output_tokens must be a whole number", failure({ usage(5, "3"), STOP }))
  end)
end)

describe("a stream fails", function()
  for name, frame in pairs({
    nested = '{"error":{"message":"boom"}}',
    text = '{"error":"boom"}',
    flat = '{"object":"error","message":"boom"}',
    detail = '{"detail":"boom"}',
    ["JSON string"] = '"boom"',
    ["named, as text"] = { "boom", name = "error" },
    ["named, as JSON"] = { '{"message":"boom"}', name = "error" },
    ["error line"] = { 'error: {"code":500,"message":"boom"}', kind = STRAY },
    ["bare JSON"] = { '{\n "error": {\n  "message": "boom"\n }\n}', kind = STRAY },
    ["finish reason"] = '{"choices":[{"text":"boom","finish_reason":"error"}]}',
  }) do
    it("for good on an error that is " .. name, function()
      assert.equal("server: boom", failure({ A, frame, A, STOP, "[DONE]" }))
    end)
  end

  it("when the server aborts it", function()
    assert.matches("^server: .*abort", failure({ A, delta({}, "abort"), "[DONE]" }))
  end)

  it("when it ends early", function()
    assert.matches("^truncated: the stream ended", failure({ A }))
    assert.matches("^truncated: the connection closed", failure({ A }, { clean = false }))
    assert.matches("^truncated", failure({ A, { '{"choi', kind = UNFINISHED } }))
  end)

  it("when it is not what the backend speaks", function()
    assert.equal("malformed: a frame is not JSON: oops", failure({ "oops", "[DONE]" }))
    assert.matches("^malformed: .*Sign in", failure({ { "<html><h1>Sign in</h1>", kind = STRAY } }))
    assert.matches("^malformed: .*target.stream = false", failure({ { A, kind = STRAY } }))
    assert.matches("^malformed: .*empty", failure({ "" }, { framing = "body" }))
    assert.matches("^server: .*welcome", failure({ '{"hello":"welcome"}' }, { framing = "body" }))
  end)

  it("at the file and line of an error in decode", function()
    local options = custom({
      decode = function(event, out)
        out:text(event.a.b)
        out:finish()
      end,
    })
    assert.matches("^malformed: .*reply_spec.lua:%d+: attempt to index", failure({ "{}" }, options))
    assert.matches(
      "^malformed: .*reply_spec.lua:%d+: the text must be",
      failure({ '{"a":{"b":1}}' }, options)
    )
  end)
end)

describe("a stream succeeds", function()
  it("past unknown fields and named pings, which are legal", function()
    assert.is_true(play({ { "x-trace: 1\nflush", kind = STRAY }, { "12:00", name = "ping" }, A, STOP }).ok)
  end)

  it("without its last blank line", function()
    assert.is_true(play({ A, { "[DONE]", kind = UNFINISHED } }).ok)
  end)

  it("without an end marker only if its protocol has none, it began, and it ended cleanly", function()
    local options = custom({
      framing = "raw",
      end_marker = false,
      decode = function(bytes, out)
        out:text(bytes)
      end,
    })
    assert.equal("[DONE]{", play({ "[DONE]", "{" }, options).text)
    assert.is_true(play({ "a" }, options).ok)
    assert.matches("^truncated", failure({}, options))
    assert.matches("^truncated", failure({ "a" }, { backend = options.backend, clean = false }))
  end)

  it("with frames of plain text, where the backend takes them", function()
    local options = custom({
      decode = error,
      other = function(text, out)
        out:text(text)
      end,
    })
    assert.equal("it is 42", play({ "it is", " ", "42", "[DONE]" }, options).text)
  end)
end)

describe("the server's words", function()
  it("are found in any shape of error", function()
    for body, words in pairs({
      ['{"error":{"message":"a\\nb","type":"x"}}'] = "a b",
      ['[{"error":{"code":429,"message":"slow down"}}]'] = "slow down",
      ['{"detail":[{"loc":["body","model"],"msg":"Field required"}]}'] = "model: Field required",
      ['data: {"error":"full"}\n\n'] = "full",
      ['{"code":7}'] = '{"code":7}',
      ["<html><head><title>502</title><style>p{}</style></head><h1>502 Bad &amp; gone</h1>"] = "502 Bad & gone",
      ["plain \27[31m"] = "plain \\x1b[31m",
      [""] = "",
    }) do
      assert.equal(words, error_text(body))
    end
  end)

  it("are short, and hold no part of a key that the cut falls in", function()
    secrets.add("sk-reply-spec-0123456789")
    local words = error_text(("x"):rep(385) .. "sk-reply-spec-0123456789" .. ("y"):rep(1e6))
    assert.is_true(#words <= 400)
    assert.is_nil(words:find("sk-", 1, true))
  end)
end)
