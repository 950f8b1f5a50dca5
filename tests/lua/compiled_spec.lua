-- Every token passes through `decode.frame`, so that path must stay compiled and free of garbage.
local backends = require("benchlua.api.backend")
local decode = require("benchlua.reply.decode")

local FRAMES = 2000
local CHAT = '{"id":"c1","object":"chat.completion.chunk","created":1,"model":"m","choices":'
  .. '[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}]}'
local COMPLETION = '{"id":"c1","model":"m","choices":[{"index":0,"text":" word","finish_reason":null}]}'
local COUNTED = '{"choices":[{"index":0,"delta":{"reasoning":" word"}}],'
  .. '"usage":{"prompt_tokens":9,"total_tokens":12,"completion_tokens":3}}'
local TOKEN_FRAMES = {
  ["openai-chat"] = CHAT,
  openai = COMPLETION,
  azure = CHAT,
  vllm = COUNTED,
  sglang = COMPLETION,
  lmdeploy = COMPLETION,
  scalellm = COMPLETION,
  ["openai-audio"] = '{"type":"transcript.text.delta","delta":" word"}',
  ["openai-responses"] = '{"type":"response.output_text.delta","output_index":0,"delta":" word","logprobs":[]}',
  anthropic = '{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" word"}}',
  gemini = '{"candidates":[{"content":{"parts":[{"text":" word"}]}}],"usageMetadata":{"promptTokenCount":9}}',
  llamacpp = '{"content":" word","stop":false,"tokens_predicted":3,"tokens_evaluated":9}',
  ollama = '{"model":"m","message":{"role":"assistant","content":" word"},"done":false}',
  ["sglang-native"] = '{"text":" word","output_ids":[],"meta_info":{"prompt_tokens":9,"completion_tokens":3}}',
  ["tensorrt-llm"] = '{"model_name":"m","text_output":" word","num_output_tokens":1}',
  tgi = '{"index":1,"token":{"id":5,"text":" word","logprob":null,"special":false},"generated_text":null}',
}

local function feed(out, frame)
  for i = 1, FRAMES do
    decode.frame(out, frame, nil, i / 100)
  end
end

---A count hook fires only in the interpreter, and stops the JIT from compiling more.
local function interpreted_per_frame(backend, frame)
  for _ = 1, 10 do
    feed(decode.new(backend), frame)
  end
  local out, instructions = decode.new(backend), 0
  debug.sethook(function()
    instructions = instructions + 10
  end, "", 10)
  feed(out, frame)
  debug.sethook()
  assert.equal(FRAMES, out.frames)
  return instructions / FRAMES
end

describe("a table of an embedded module", function()
  local function new_out()
    return decode.new(backends.find("openai"))
  end

  it("is born with a slot for each field that starts as nil", function()
    local out = new_out()
    collectgarbage("stop")
    local before_kib = collectgarbage("count")
    out.first_s, out.last_s, out.finish_s, out.model_name, out.input_tokens = 1, 2, 3, 4, 5
    local grown_kib = collectgarbage("count") - before_kib
    collectgarbage("restart")
    assert.equal(0, grown_kib)
  end)

  it("holds nothing in those slots", function()
    local falses = {}
    for name, value in pairs(new_out()) do
      if value == false then falses[name] = true end
    end
    assert.same({ began = true, finished = true }, falses)
  end)
end)

describe("decoding a token's frame", function()
  before_each(jit.flush)
  after_each(function()
    jit.on()
  end)

  for name, frame in pairs(TOKEN_FRAMES) do
    it("runs as machine code, and keeps only its gap and its text for " .. name, function()
      local backend = backends.find(name)
      assert.is_true(interpreted_per_frame(backend, frame) < 5)
      local out = decode.new(backend)
      collectgarbage("stop")
      local before_kib = collectgarbage("count")
      feed(out, frame)
      local bytes_per_frame = (collectgarbage("count") - before_kib) * 1024 / FRAMES
      collectgarbage("restart")
      assert.is_true(bytes_per_frame < 48, bytes_per_frame)
    end)
  end

  it("is seen to be interpreted when the JIT is off", function()
    jit.off()
    assert.is_true(interpreted_per_frame(backends.find("openai-chat"), CHAT) > 100)
  end)
end)
