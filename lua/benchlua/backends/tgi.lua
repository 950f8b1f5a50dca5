local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param request table
---@return table
local function parameters_of(request)
  local temperature, top_p, top_logprobs = request.temperature, request.top_p, common.top_logprobs(request)
  -- TGI refuses the values that mean "off" elsewhere.
  return {
    max_new_tokens = request.max_tokens,
    details = true,
    do_sample = temperature ~= nil and temperature > 0,
    temperature = temperature ~= 0 and temperature or nil,
    top_p = top_p ~= 1 and top_p or nil,
    top_k = (request.top_k or 0) > 0 and request.top_k or nil,
    top_n_tokens = top_logprobs ~= 0 and top_logprobs or nil,
    seed = request.seed,
    stop = common.stop_list(request),
  }
end

return bl.backend({
  description = "Text Generation Inference's own /generate_stream",
  port = 3000,
  metrics_path = "/metrics",
  key_env = "TGI_API_KEY",
  needs_model = false,
  unsupported = common.cannot("ignore_eos", "min_tokens", "tools", "tool_choice", "response_format"),
  request = function(request)
    return {
      path = request.stream == false and "/generate" or "/generate_stream",
      json = { inputs = common.prompt(request), parameters = parameters_of(request) },
      framing = common.framing(request),
    }
  end,
  borrows_events = true,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then return out:fail(problem) end
    local token, details = event.token, event.details
    if out.framing == "body" then
      out:text(assert(event.generated_text, "the reply has no generated_text"))
      openai.logprobs(details and details.tokens, out)
    else
      out:tick() -- each event is a token, also where it has no text to show
      out:text(not token.special and token.text or nil)
      out:logprob(token.logprob)
    end
    if details then
      out:usage({ input_tokens = details.input_length, output_tokens = details.generated_tokens })
    end
    if event.generated_text then out:finish(details and details.finish_reason) end
  end,
  models = openai.models,
  tokenize = function(http, text)
    local tokens = common.ask(http, { path = "/tokenize", json = { inputs = text } })
    -- TGI always adds its special tokens, which cover no text.
    local ids = common.map(tokens, function(token)
      return type(token) == "table" and token.stop ~= 0 and token.id or nil
    end)
    return ids[1] and ids
  end,
  apply_template = function(http, messages)
    local call = { path = "/chat_tokenize", json = { messages = messages } }
    return (common.ask_for(http, call, "templated_text", "string"))
  end,
})
