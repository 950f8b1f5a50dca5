-- OpenAI's completions and chat protocols, which most servers speak.
local common = require("benchlua.backends.shared.common")

local M = {}

local problem_in = common.problem
local STREAM_OPTIONS = { include_usage = true }
local SAMPLING = { "temperature", "top_p", "seed", "stop", "response_format" }
-- Not in OpenAI's own API, which refuses fields that it does not know.
local EXTENSIONS = { "ignore_eos", "min_tokens", "top_k" }
-- Under these reasons the server gave up on the request.
local FAILED = { abort = true, error = true, cancelled = true }

---Whether the server is OpenAI's own, and not one that imitates it.
---@param target table
---@return boolean
local function is_hosted(target)
  local url = target.url or ""
  local host = url:find(".openai.", 1, true) and url:match("^%a+://([^/:?]*)")
  local known = host and (host:find("%.openai%.com$") or host:find("%.openai%.azure%.com$"))
  return known ~= nil or common.option(target, "hosted") == true
end

---Adds the fields beyond OpenAI's own, where the server may know them.
---@param body table
---@param request table
---@param target table
function M.extend(body, request, target)
  for _, field in ipairs(EXTENSIONS) do
    if request[field] then
      body[field] = request[field]
      if is_hosted(target) then common.drop(body, field) end
    end
  end
end

---@param body table
---@param request table
---@param target table
---@param path string
---@return table http
local function complete(body, request, target, path)
  body.stream_options = body.stream and common.option(target, "usage") ~= false and STREAM_OPTIONS or nil
  for _, field in ipairs(SAMPLING) do
    if request[field] then body[field] = request[field] end
  end
  M.extend(body, request, target)
  return { path = path, json = body, framing = common.framing(request) }
end

---@param request table
---@param target table
---@return table http
function M.completions(request, target)
  local body = {
    prompt = request.token_ids or common.prompt(request),
    max_tokens = request.max_tokens,
    logprobs = common.top_logprobs(request),
    model = request.model,
    stream = request.stream ~= false,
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
    model = request.model,
    stream = request.stream ~= false,
    tools = request.tools,
    tool_choice = request.tool_choice,
    logprobs = top_logprobs and true,
    top_logprobs = top_logprobs ~= 0 and top_logprobs or nil,
  }
  -- OpenAI's reasoning models refuse the old name, aloud; Ollama and others ignore the new one, in
  -- silence. So the old one is the default wherever the server is unknown.
  local limit_field = common.option(target, "max_tokens_field")
  body[limit_field or is_hosted(target) and "max_completion_tokens" or "max_tokens"] = request.max_tokens
  return complete(body, request, target, "/v1/chat/completions")
end

---Completions, or chat where the target says `options = { api = "chat" }`.
---@param request table
---@param target table
---@return table http
function M.either(request, target)
  if common.api(target, "completions", "chat") == "chat" then
    return M.chat(request, target)
  elseif request.tools or request.tool_choice or (request.messages and not request.prompt) then
    common.refuse('tools, images and audio need the chat route: set target.options = { api = "chat" }')
  end
  return M.completions(request, target)
end

---@param usage table
---@param out bl.Out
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
---@param out bl.Out
local function decode_tool_calls(calls, out)
  for _, call in ipairs(calls) do
    local called = call["function"] or {}
    out:tool_call({ index = call.index, id = call.id, name = called.name, arguments = called.arguments })
  end
end

---@param delta table a chunk's delta, or the message of an unstreamed reply
---@param out bl.Out
local function decode_delta(delta, out)
  local reasoning = delta.reasoning_content
  -- Some versions of vLLM fill both fields with the same text.
  out:reasoning(reasoning ~= "" and reasoning or delta.reasoning)
  local content = delta.content
  out:text(type(content) == "table" and common.text_of(delta) or content)
  out:text(delta.refusal)
  if delta.tool_calls then decode_tool_calls(delta.tool_calls, out) end
  if delta.audio then
    out:text(delta.audio.transcript)
    if delta.audio.data then out:tick() end
  end
end

---@param tokens (number|{ logprob: number })[]?
---@param out bl.Out
function M.logprobs(tokens, out)
  if not tokens then return end
  for _, token in ipairs(tokens) do
    out:logprob(type(token) == "table" and token.logprob or tonumber(token))
  end
end

---Decodes completions and chat, streamed or whole.
---@param event table
---@param out bl.Out
function M.decode(event, out)
  local problem = problem_in(event)
  if problem then return out:fail(problem) end
  if event.usage then M.usage(event.usage, out) end
  local choice = event.choices and event.choices[1]
  if not choice then return out.framing == "body" and out:fail(event) end
  local delta, reason = choice.delta or choice.message, choice.finish_reason
  if reason and FAILED[reason] then
    local words = choice.error or choice.text or delta and delta.content
    return out:fail(reason == "error" and words ~= "" and words or "the server ended the reply: " .. reason)
  end
  if not (out.finished or delta and delta.role and out.frames == 0) then out:blank() end
  if delta then
    decode_delta(delta, out)
  else
    out:text(choice.text)
  end
  if choice.logprobs then M.logprobs(choice.logprobs.content or choice.logprobs.token_logprobs, out) end
  if reason and reason ~= "" then out:finish(reason) end
end

---@param http BackendHttp
---@return table[]? models
---@return string? why
function M.models(http)
  return common.models(http, "/v1/models", "data", function(model)
    return { id = model.id, root = model.root, max_len = model.max_model_len }
  end)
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

---Asks vLLM, then llama.cpp, for the text that the chat template makes of the messages.
---@param http BackendHttp
---@param messages table[]
---@param target table
---@param arguments table? for the template
---@return string?
function M.apply_template(http, messages, target, arguments)
  local body = { model = target.model, messages = messages, chat_template_kwargs = arguments }
  local ids = common.ask_for(http, { path = "/tokenize", json = body }, "tokens", "table")
  local call = { path = "/apply-template", json = body }
  if ids and #ids > 0 then call = { path = "/detokenize", json = { model = target.model, tokens = ids } } end
  return (common.ask_for(http, call, "prompt", "string"))
end

return M
