-- OpenAI's completions and chat protocols, which most servers speak.
local chunks = require("benchlua.backends.shared.openai_chunks")
local common = require("benchlua.backends.shared.common")
local urls = require("benchlua.net.url")

local M = { decode = chunks.decode, logprobs = chunks.logprobs }

local STREAM_OPTIONS = { include_usage = true }
local SAMPLING = { "temperature", "top_p", "seed", "stop", "response_format" }
-- Not in OpenAI's own API, which refuses fields that it does not know.
local EXTENSIONS = { "ignore_eos", "min_tokens", "top_k" }

---Whether the server is OpenAI's own, and not one that imitates it.
---@param target table
---@return boolean
function M.is_hosted(target)
  local url = target.url or ""
  local parts = url:find(".openai.", 1, true) and urls.parse(url) -- asked for each request, so seldom parsed
  local host = parts and parts.host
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
      if M.is_hosted(target) then common.drop(body, field) end
    end
  end
  request.ignore_eos = body.ignore_eos -- so that a record claims a forced length only if that was sent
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
  body[limit_field or M.is_hosted(target) and "max_completion_tokens" or "max_tokens"] = request.max_tokens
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

---@param http BackendHttp
---@return table[]? models
---@return string? why
function M.models(http)
  return common.models(http, "/v1/models", "data", function(model)
    return { id = model.id, root = model.root, max_len = model.max_model_len, owner = model.owned_by }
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
