-- OpenAI's completions and chat protocols, which most servers speak.
local common = require("benchlua.backends.shared.common")
local log = require("benchlua.util.log")

local M = {}

local problem_in = common.problem
local STREAM_OPTIONS = { include_usage = true }
-- Not in OpenAI's own API, which refuses fields that it does not know.
local EXTENSIONS = { "ignore_eos", "min_tokens", "top_k" }
-- Under these reasons the server gave up on the request.
local FAILED = { abort = true, error = true, cancelled = true }

---@param target table
---@return boolean
local function is_openai(target)
  local host = (target.url or ""):match("^%a+://([^/:?]*)") or ""
  return host:find("%.openai%.com$") ~= nil or host:find("%.openai%.azure%.com$") ~= nil
end

---@param body table
---@param request table
---@param target table
---@param path string
---@return table http
local function complete(body, request, target, path)
  local streamed = request.stream ~= false
  body.model, body.stream = request.model, streamed
  body.stream_options = streamed and (target.options or {}).usage ~= false and STREAM_OPTIONS or nil
  body.temperature, body.top_p = request.temperature, request.top_p
  body.seed, body.stop, body.response_format = request.seed, request.stop, request.response_format
  for _, field in ipairs(EXTENSIONS) do
    if request[field] and is_openai(target) then
      log.warn_once("openai " .. field, "%s is not sent: %s", field, common.cannot(field)[field])
    else
      body[field] = request[field] or nil
    end
  end
  return { path = path, json = body, framing = not streamed and "body" or nil }
end

---@param request table
---@param target table
---@return table http
function M.completions(request, target)
  local body = {
    prompt = request.token_ids or common.prompt(request),
    max_tokens = request.max_tokens,
    logprobs = common.top_logprobs(request),
  }
  return complete(body, request, target, "/v1/completions")
end

---@param request table
---@param target table
---@return table http
function M.chat(request, target)
  local top_logprobs = common.top_logprobs(request)
  local body = {
    messages = common.messages(request),
    tools = request.tools,
    tool_choice = request.tool_choice,
    logprobs = top_logprobs and true,
    top_logprobs = top_logprobs ~= 0 and top_logprobs or nil,
  }
  -- OpenAI's reasoning models refuse the old name, aloud; Ollama and others ignore the new one, in
  -- silence. So the old one is the default wherever the server is unknown.
  local limit_field = (target.options or {}).max_tokens_field
  body[limit_field or is_openai(target) and "max_completion_tokens" or "max_tokens"] = request.max_tokens
  return complete(body, request, target, "/v1/chat/completions")
end

---Completions, or chat where the target says `options = { api = "chat" }`.
---@param request table
---@param target table
---@return table http
function M.either(request, target)
  local api = (target.options or {}).api or "completions"
  if api == "chat" then
    return M.chat(request, target)
  elseif api ~= "completions" then
    common.refuse('target.options.api is "completions" or "chat", not %q', tostring(api))
  elseif request.tools or (request.messages and not request.prompt) then
    common.refuse('tools, images and audio need the chat route: set target.options = { api = "chat" }')
  end
  return M.completions(request, target)
end

---@param usage table
---@param out Out
function M.usage(usage, out)
  local input, output = usage.prompt_tokens_details, usage.completion_tokens_details
  out:usage({
    input_tokens = usage.prompt_tokens,
    output_tokens = usage.completion_tokens,
    cached_tokens = input and input.cached_tokens or usage.prompt_cache_hit_tokens,
    reasoning_tokens = output and output.reasoning_tokens or usage.reasoning_tokens,
  })
end

---@param calls table[]
---@param out Out
local function decode_tool_calls(calls, out)
  for _, call in ipairs(calls) do
    local called = call["function"] or {}
    out:tool_call({ index = call.index, id = call.id, name = called.name, arguments = called.arguments })
  end
end

---@param delta table a chunk's delta, or the message of an unstreamed reply
---@param out Out
local function decode_delta(delta, out)
  local reasoning = delta.reasoning_content
  -- Some versions of vLLM fill both fields with the same text.
  out:reasoning(reasoning ~= "" and reasoning or delta.reasoning)
  local content = delta.content
  out:text(type(content) == "table" and common.text_of(delta) or content)
  out:text(delta.refusal)
  if delta.tool_calls then
    decode_tool_calls(delta.tool_calls, out)
  end
  if delta.audio then
    out:text(delta.audio.transcript)
    if delta.audio.data then
      out:tick()
    end
  end
end

---@param logprobs table
---@param out Out
local function decode_logprobs(logprobs, out)
  for _, token in ipairs(logprobs.content or {}) do
    out:logprob(token.logprob)
  end
  for _, value in ipairs(logprobs.token_logprobs or {}) do
    out:logprob(value)
  end
end

---Decodes completions and chat, streamed or whole.
---@param event table
---@param out Out
function M.decode(event, out)
  local problem = problem_in(event)
  if problem then
    return out:fail(problem)
  end
  if event.usage then
    M.usage(event.usage, out)
  end
  local choice = event.choices and event.choices[1]
  if not choice then
    return out.framing == "body" and out:fail(event)
  end
  local delta, reason = choice.delta or choice.message, choice.finish_reason
  if reason and FAILED[reason] then
    local words = choice.error or choice.text or delta and delta.content
    return out:fail(reason == "error" and words ~= "" and words or "the server ended the reply: " .. reason)
  end
  if delta then
    decode_delta(delta, out)
  else
    out:text(choice.text)
  end
  if choice.logprobs then
    decode_logprobs(choice.logprobs, out)
  end
  if reason and reason ~= "" then
    out:finish(reason)
  end
end

---@param http BackendHttp
---@return table[]? models
---@return string? why
function M.models(http)
  local list, why = common.ask_for(http, { path = "/v1/models" }, "data", "table")
  return common.map(list, function(model)
    if type(model) == "table" and type(model.id) == "string" then
      return { id = model.id, root = model.root, max_len = model.max_model_len }
    end
  end),
    why
end

---vLLM and SGLang read `prompt`, llama.cpp reads `content`, and each ignores the other's fields.
---@param http BackendHttp
---@param text string
---@param target table
---@return integer[]?
function M.tokenize(http, text, target)
  local body = { model = target.model, prompt = text, content = text, add_special_tokens = false }
  local ids = common.ask_for(http, { path = "/tokenize", json = body }, "tokens", "table")
  return ids and (type(ids[1]) == "number" or text == "") and ids or nil
end

return M
