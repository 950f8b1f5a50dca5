local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param message table
---@return table
local function message_of(message)
  local images = common.map(common.parts(message), function(part)
    if part.type == "text" then return nil end
    local base64 = part.type == "image_url" and select(3, common.image(part))
    return base64 or common.refuse("Ollama takes text, and images as data: URLs, but not this %s", part.type)
  end)
  return {
    role = message.role,
    content = common.text_of(message),
    images = images[1] and images,
    tool_call_id = message.tool_call_id,
    tool_calls = message.tool_calls and common.map(message.tool_calls, function(call)
      return {
        id = call.id,
        ["function"] = { name = call["function"].name, arguments = common.arguments(call) },
      }
    end),
  }
end

---@param message table
---@param out bl.Out
local function decode_message(message, out)
  out:reasoning(message.thinking)
  out:text(message.content)
  if message.tool_calls then
    for _, call in ipairs(message.tool_calls) do
      local called = call["function"]
      out:tool_call({ id = call.id, name = called.name, arguments = bl.json.encode(called.arguments or {}) })
    end
  end
end

return bl.backend({
  description = "Ollama's own /api/chat, or /api/generate without a template",
  framing = "ndjson",
  port = 11434,
  key_env = "OLLAMA_API_KEY",
  unsupported = common.cannot("ignore_eos", "min_tokens", "tool_choice", "response_format"),
  request = function(request, target)
    local api, top_logprobs = common.api(target, "chat", "generate"), common.top_logprobs(request)
    local body = {
      model = request.model,
      stream = request.stream ~= false,
      logprobs = top_logprobs and true,
      top_logprobs = top_logprobs,
      options = {
        num_predict = request.max_tokens,
        temperature = request.temperature,
        top_p = request.top_p,
        top_k = request.top_k,
        seed = request.seed,
        stop = common.stop_list(request),
      },
    }
    body.tools = request.tools
    if api == "chat" then
      body.messages = common.map(common.messages(request), message_of)
    else
      body.prompt, body.raw = common.prompt(request), true
      common.drop(body, "tools")
    end
    return { path = "/api/" .. api, json = body, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then
      return out:fail(problem)
    elseif event.message then
      decode_message(event.message, out)
    else
      out:reasoning(event.thinking)
      out:text(event.response)
    end
    openai.logprobs(event.logprobs, out)
    if event.done then
      out:usage(event)
      out:timings(event)
      out.state.last = common.copy(event) -- with the server's own durations, in nanoseconds
      out:finish(event.done_reason)
    end
  end,
  models = function(http)
    return common.models(http, "/api/tags", "models", function(model)
      return { id = model.name }
    end)
  end,
})
