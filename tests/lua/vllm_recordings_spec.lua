-- Streams that the real vLLM sent, played on a fake clock at their recorded times, against its own figures.
local exchanges = require("support.exchanges")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")

local FOLDER = "tests/fixtures/vllm/"
-- What the client sees later than vLLM's engine: HTTP, the chat template and a gateway.
local ON_THE_WAY_MS = 40

local function play(name)
  local lines = io.lines(FOLDER .. name)
  local head, frames, pending = json.decode(lines()), {}, ""
  for line in lines do
    local read = json.decode(line)
    pending = (pending .. read.data):gsub("(.-)\n\n", function(event)
      frames[#frames + 1] = { read.at_ms, event:match("data: (.*)") }
      return ""
    end)
  end
  local record, reply = exchanges.play(frames, { backend = head.backend, request = head.item })
  return record, reply, head
end

local function words(text)
  return select(2, text:gsub("%S+", ""))
end

describe("a stream recorded from vLLM", function()
  for _, name in ipairs(assert(fs.list(FOLDER))) do
    if name:find("%.jsonl$") then
      it(name .. " has its counts and times", function()
        local record, _, head = play(name)
        local own, choices = head.own, head.item.extra and head.item.extra.n or 1
        assert.is_true(record.ok)
        assert.equal(own.input_tokens, record.input_tokens)
        assert.equal(own.output_tokens * choices, record.output_tokens)
        assert.near(own.e2el_ms + ON_THE_WAY_MS / 2, record.e2el_ms, ON_THE_WAY_MS / 2)
        if name:find("nginx") then
          assert.same({ tpot = "buffering", itl = "buffering" }, record.marks)
        else
          -- vLLM divides by all tokens but one, also when the first step made several.
          local first_step = tonumber(head.item.prompt:match('"per_step": (%d+)')) or 1
          local tpot_ms = own.tpot_ms * (own.output_tokens - 1) / (own.output_tokens - first_step)
          assert.is_nil(record.marks)
          assert.near(tpot_ms, record.tpot_ms, 0.05 * tpot_ms)
        end
      end)
    end
  end

  for _, route in ipairs({
    "plain.openai-chat",
    "parsers.openai-chat",
    "parsers.openai-responses",
    "parsers.anthropic",
  }) do
    it(route .. " answers after 12 tokens of reasoning and two tags", function()
      local record, _, head = play(route .. ".reasoning.jsonl")
      assert.near(
        head.own.ttft_ms + 14 * head.own.tpot_ms + ON_THE_WAY_MS / 2,
        record.ttfa_ms,
        ON_THE_WAY_MS / 2
      )
    end)
  end

  for _, route in ipairs({ "tool-parser.openai-chat", "tool-parser.litellm.anthropic" }) do
    it(route .. " gives the whole tool call", function()
      local _, reply = play(route .. ".tool-call.jsonl")
      assert.equal(1, #reply.tool_calls)
      assert.equal("weather", reply.tool_calls[1].name)
      assert.equal(8, words(json.decode(reply.tool_calls[1].arguments).city))
    end)
  end

  it("of four choices has the text of one", function()
    local _, reply = play("plain.openai-chat.choices.jsonl")
    assert.equal(12, words(reply.text))
  end)
end)
