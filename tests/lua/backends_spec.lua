local backend = require("benchlua.api.backend")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")

local LOCAL = { url = "http://localhost:8000" }

local function build(name, fields, target)
  local request = { model = "m", prompt = "hi", messages = { { role = "user", content = "hi" } } }
  for field, value in pairs(fields or {}) do
    request[field] = value
  end
  return backend.find(name).request(request, target or LOCAL)
end

local function refusal(...)
  local ok, problem = pcall(...)
  assert.is_false(ok)
  return tostring(problem)
end

describe("every built-in backend that generates", function()
  -- Each field is given a value that stands out in the body.
  local FIELDS =
    { max_tokens = 771, min_tokens = 772, seed = 773, top_k = 774, temperature = 0.775, top_p = 0.776 }
  FIELDS.stop, FIELDS.ignore_eos, FIELDS.logprobs = "HALT", true, 2
  FIELDS.tools = { { type = "function", ["function"] = { name = "TOOL" } } }
  FIELDS.tool_choice, FIELDS.response_format = "required", { type = "json_object" }

  for _, entry in ipairs(backend.list()) do
    local found = backend.load(entry)
    if found.generates and found.transport == "http" then
      it(entry.name .. " sends each field, or says that it cannot", function()
        local warned = stub(log, "warn_once")
        finally(function()
          warned:revert()
        end)
        local base = { max_tokens = 9, audio = "RIFF" }
        local plain = json.encode(build(entry.name, base))
        for field, value in pairs(FIELDS) do
          warned:clear()
          local ok, http = pcall(build, entry.name, { max_tokens = 9, audio = "RIFF", [field] = value })
          local told = not ok or #warned.calls > 0 or found.unsupported[field]
          assert(told or json.encode(http) ~= plain, field .. " is dropped in silence")
        end
      end)

      it(entry.name .. " can ask for one whole reply", function()
        assert.equal("body", build(entry.name, { stream = false, audio = "RIFF" }).framing or found.framing)
      end)
    end
  end
end)

describe("the length limit", function()
  it("has the name that the server reads", function()
    local limit = { max_tokens = 7, ignore_eos = true }
    assert.same(
      { 7, true },
      { build("openai-chat", limit).json.max_tokens, build("openai-chat", limit).json.ignore_eos }
    )
    local warned = stub(log, "warn_once")
    local hosted = build("openai-chat", limit, { url = "https://api.openai.com/v1" }).json
    warned:revert()
    assert.same({ max_completion_tokens = 7 }, {
      max_completion_tokens = hosted.max_completion_tokens,
      max_tokens = hosted.max_tokens,
      ignore_eos = hosted.ignore_eos,
    })
    assert.equal(1, #warned.calls)
  end)

  it("is forced by a minimum on TensorRT-LLM", function()
    assert.equal(7, build("tensorrt-llm", { max_tokens = 7, ignore_eos = true }).json.min_tokens)
  end)

  it("has its minimum renamed for LMDeploy's chat", function()
    local body = build("lmdeploy", { min_tokens = 3 }, { options = { api = "chat" } }).json
    assert.same({ 3 }, { body.min_new_tokens, body.min_tokens })
  end)
end)

describe("a request", function()
  it("leaves out the sampling values that TGI and MII refuse", function()
    local neutral = { temperature = 0, top_p = 1, top_k = -1 }
    assert.same({ details = true, do_sample = false }, build("tgi", neutral).json.parameters)
    assert.same({ prompts = { "hi" }, do_sample = false, top_p = 1 }, build("deepspeed-mii", neutral).json)
  end)

  it("puts the model in the path without changing the route", function()
    local model = { model = "a/b c?" }
    assert.equal(
      "/openai/deployments/a%2Fb%20c%3F/chat/completions?api-version=2024-10-21",
      build("azure", model).path
    )
    assert.equal(
      "/openai/v1/chat/completions",
      build("azure", model, { options = { api_version = "v1" } }).path
    )
    assert.equal(
      "/v1beta/models/g:streamGenerateContent?alt=sse",
      build("gemini", { model = "models/g" }).path
    )
  end)

  it("is refused where the protocol cannot carry it", function()
    local ids_only = { model = "m", token_ids = { 1, 2 } }
    assert.same({ 1, 2 }, backend.find("openai").request(ids_only, LOCAL).json.prompt)
    for _, name in ipairs({ "openai-chat", "tgi", "ollama", "scalellm", "lmdeploy", "anthropic" }) do
      assert.matches("only token_ids", refusal(backend.find(name).request, ids_only, LOCAL))
    end
    assert.matches('api = "chat"', refusal(build, "vllm", { tools = { {} } }))
    assert.matches('"completions" or "chat"', refusal(build, "vllm", {}, { options = { api = "caht" } }))
  end)
end)

describe("a conversation with an image and a tool call", function()
  local conversation = json.decode([[{
    "tools": [{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}],
    "messages": [
      {"role":"system","content":"S"},
      {"role":"user","content":[{"type":"text","text":"U"},
        {"type":"image_url","image_url":{"url":"data:image/png;base64,QQ=="}}]},
      {"role":"assistant","content":"","tool_calls":[
        {"id":"c","type":"function","function":{"name":"f","arguments":"{\"x\":1}"}}]},
      {"role":"tool","tool_call_id":"c","content":"R"}]}]])

  local function check(name, expected)
    local body = json.decode(json.encode(build(name, conversation).json))
    for field, value in pairs(json.decode(expected)) do
      assert.same(value, body[field])
    end
  end

  it("passes to OpenAI's chat untouched", function()
    check("openai-chat", json.encode(conversation))
  end)

  it("is translated for OpenAI's responses", function()
    check(
      "openai-responses",
      [[{
      "tools": [{"type":"function","name":"f","parameters":{"type":"object"}}],
      "input": [
        {"type":"message","role":"system","content":"S"},
        {"type":"message","role":"user","content":[{"type":"input_text","text":"U"},
          {"type":"input_image","image_url":"data:image/png;base64,QQ==","detail":"auto"}]},
        {"type":"function_call","call_id":"c","name":"f","arguments":"{\"x\":1}"},
        {"type":"function_call_output","call_id":"c","output":"R"}]}]]
    )
  end)

  it("is translated for Anthropic", function()
    check(
      "anthropic",
      [[{
      "tools": [{"name":"f","input_schema":{"type":"object"}}],
      "system": [{"type":"text","text":"S"}],
      "messages": [
        {"role":"user","content":[{"type":"text","text":"U"},
          {"type":"image","source":{"type":"base64","media_type":"image/png","data":"QQ=="}}]},
        {"role":"assistant","content":[{"type":"tool_use","id":"c","name":"f","input":{"x":1}}]},
        {"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"R"}]}]}]]
    )
  end)

  it("is translated for Gemini", function()
    check(
      "gemini",
      [[{
      "tools": [{"functionDeclarations":[{"name":"f","parametersJsonSchema":{"type":"object"}}]}],
      "systemInstruction": {"parts":[{"text":"S"}]},
      "contents": [
        {"role":"user","parts":[{"text":"U"},{"inlineData":{"mimeType":"image/png","data":"QQ=="}}]},
        {"role":"model","parts":[{"functionCall":{"name":"f","args":{"x":1}}}]},
        {"role":"user","parts":[{"functionResponse":{"name":"f","response":{"result":"R"}}}]}]}]]
    )
  end)

  it("is translated for Ollama", function()
    check(
      "ollama",
      [[{"messages": [
      {"role":"system","content":"S"},
      {"role":"user","content":"U","images":["QQ=="]},
      {"role":"assistant","content":"","tool_calls":[{"id":"c","function":{"name":"f","arguments":{"x":1}}}]},
      {"role":"tool","content":"R","tool_call_id":"c"}]}]]
    )
  end)
end)

describe("the routes beside the load", function()
  local function answering(status, body)
    return function()
      return { status = status, body = body, json = json.decode(body) }
    end
  end

  it("give nothing, and raise nothing, on a server that is not theirs", function()
    for _, entry in ipairs(backend.list()) do
      local found = backend.load(entry)
      for _, body in ipairs({ "<html>", "{}", "7", '{"data":[1],"models":[1],"tokens":[{}]}', "[1]" }) do
        for _, hook in ipairs({ "models", "tokenize" }) do
          local result = found[hook] and found[hook](answering(200, body), "text", LOCAL)
          assert(not result or not result[1], ("%s.%s took %s"):format(entry.name, hook, body))
        end
      end
    end
  end)

  it("do not take vLLM's 200 for a cache reset", function()
    local reset = backend.find("vllm").reset_cache
    assert.is_true(reset(answering(200, '{"success":true}')))
    assert.is_false(reset(answering(200, '{"success":false}')))
    assert.matches("VLLM_SERVER_DEV_MODE", select(2, reset(answering(404, "{}"))))
  end)

  it("leave out the special tokens that TGI adds", function()
    local tokens = '[{"id":1,"start":0,"stop":0},{"id":9,"start":0,"stop":2}]'
    assert.same({ 9 }, backend.find("tgi").tokenize(answering(200, tokens), "hi"))
  end)
end)
