-- OpenAI's completions and chat protocols, which most servers speak.
local common = require("benchlua.backends.shared.common")

local M = {}

local problem_in = common.problem
local STREAM_OPTIONS = { include_usage = true }
local SAMPLING = { "temperature", "top_p", "seed", "stop", "response_format" }
-- Not in OpenAI's own API, which refuses fields that it does not know.
local EXTENSIONS = { "ignore_eos", "min_tokens", "top_k" }
-- Fields of a tool call that its server wants back in the next turn.
local CALL_EXTRAS = { "extra_content", "provider_specific_fields", "thought_signature" }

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

---@param call table
---@return table?
local function extras_of(call)
  local extras
  for _, field in ipairs(CALL_EXTRAS) do
    if call[field] then
      extras = extras or {}
      extras[field] = call[field]
    end
  end
  return extras
end

---@param calls table[]
---@param out bl.Out
local function decode_tool_calls(calls, out)
  for _, call in ipairs(calls) do
    local called = call["function"] or call
    out:tool_call({
      index = call.index,
      id = call.id,
      name = called.name,
      arguments = called.arguments,
      extra = extras_of(call),
    })
  end
end

---OpenRouter streams each detail of reasoning in pieces, and wants it back whole.
---@param details table[]
---@param out bl.Out
local function keep_reasoning_details(details, out)
  for _, detail in ipairs(details) do
    local open = out.state.reasoning_detail
    if open and open.type == detail.type and open.index == detail.index and not detail.data then
      for field, value in pairs(detail) do
        local continues = (field == "text" or field == "summary") and open[field]
        open[field] = continues and continues .. value or value
      end
    else
      out.state.reasoning_detail = out:keep("reasoning_details", detail)
    end
  end
end

---@param parts table[] Mistral's way to tell reasoning from text
---@param out bl.Out
local function decode_parts(parts, out)
  for _, part in ipairs(parts) do
    out:text(part.text)
    out:reasoning(part.thinking and common.text_of({ content = part.thinking }))
  end
end

---What few chunks have.
---@param delta table
---@param out bl.Out
local function decode_rarities(delta, out)
  if delta.refusal and delta.refusal ~= "" then
    out:text(delta.refusal)
    out.state.refused = true
  end
  if delta.function_call then decode_tool_calls({ delta.function_call }, out) end
  if delta.reasoning_details then keep_reasoning_details(delta.reasoning_details, out) end
  if delta.images and delta.images[1] then out:tick() end
  if delta.audio then
    out:text(delta.audio.transcript)
    if delta.audio.data then out:tick() end
  end
end

---@param delta table a chunk's delta, or the message of an unstreamed reply
---@param out bl.Out
local function decode_delta(delta, out)
  -- Some versions of vLLM fill both fields with the same text. DeepSeek and Kimi need the first back.
  if delta.reasoning_content and delta.reasoning_content ~= "" then
    out:reasoning(delta.reasoning_content, "reasoning_content")
  else
    out:reasoning(delta.reasoning or delta.reasoning_text)
  end
  local content = delta.content
  if type(content) == "table" then
    decode_parts(content, out)
  else
    out:text(content)
  end
  if delta.tool_calls then decode_tool_calls(delta.tool_calls, out) end
  decode_rarities(delta, out)
end

---@param tokens (number|{ logprob: number })[]?
---@param out bl.Out
function M.logprobs(tokens, out)
  if not tokens then return end
  for _, token in ipairs(tokens) do
    out:logprob(type(token) == "table" and token.logprob or tonumber(token))
  end
end

---@param choice table
---@param out bl.Out
local function decode_choice(choice, out)
  local delta, reason = choice.delta or choice.message, choice.finish_reason
  if choice.error or reason == "error" then
    local words = choice.error or choice.text or delta and delta.content
    if words and words ~= "" then return out:fail(words) end
  end
  if not (out.finished or delta and delta.role and out.frames == 0) then out:blank() end
  if delta then
    decode_delta(delta, out)
  else
    out:text(choice.text)
  end
  if choice.token_ids then out:tokens(#choice.token_ids) end
  if choice.logprobs then M.logprobs(choice.logprobs.content or choice.logprobs.token_logprobs, out) end
  if reason and reason ~= "" then
    -- OpenRouter says "stop" for endings that it has no name for, and gives the provider's word beside it.
    out:finish(out.state.refused and "refusal" or choice.native_finish_reason)
    out:finish(reason)
  end
end

---Decodes completions and chat, streamed or whole.
---@param event table
---@param out bl.Out
function M.decode(event, out)
  local problem = problem_in(event)
  if problem then return out:fail(problem) end
  local choices, usage = event.choices, event.usage or event.x_groq and event.x_groq.usage
  local choice = choices and choices[1]
  -- A count that comes with one choice of several may be that choice's own.
  local counted = choice and not choices[2] and out:choice(choice.index) or out
  counted:usage(usage)
  local timings = event.metrics
    or event.timings
    or event.time_info
    or usage and usage.completion_time and usage
  if timings then out:timings(timings) end
  if not choice then return out.framing == "body" and out:fail(event) end
  decode_choice(choice, out:choice(choice.index))
  if not choices[2] then return end
  for i = 2, out.asked.choices > 1 and #choices or 1 do
    decode_choice(choices[i], out:choice(choices[i].index))
  end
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
