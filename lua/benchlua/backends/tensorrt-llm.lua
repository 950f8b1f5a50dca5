local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

local DEFAULT_MAX_TOKENS = 1024 -- the field is required

return bl.backend({
  description = "TensorRT-LLM under Triton; the model is Triton's name for it (default ensemble)",
  port = 8000,
  end_marker = false,
  unsupported = common.cannot("tools", "tool_choice", "response_format"),
  request = function(request)
    local streamed, max_tokens = request.stream ~= false, request.max_tokens or DEFAULT_MAX_TOKENS
    local body = {
      text_input = common.prompt(request),
      max_tokens = max_tokens,
      -- There is no ignore_eos; a minimum holds the end of text back just as well.
      min_tokens = request.ignore_eos and max_tokens or request.min_tokens,
      stream = streamed,
      exclude_input_in_output = true,
      return_num_input_tokens = true,
      return_num_output_tokens = true,
      return_log_probs = common.top_logprobs(request) and true,
      temperature = request.temperature,
      top_p = request.top_p,
      top_k = request.top_k,
      seed = request.seed,
      stop_words = common.stop_list(request),
    }
    local model = common.escape(request.model or "ensemble")
    local path = ("/v2/models/%s/%s"):format(model, streamed and "generate_stream" or "generate")
    return { path = path, json = body, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then return out:fail(problem) end
    out:text(assert(event.text_output, "the event has no text_output"))
    -- Alone among the servers, it counts each event's tokens and not all so far.
    local fresh = event.num_output_tokens
    if fresh and fresh > 0 then
      out:tick()
      out.state.tokens = (out.state.tokens or 0) + fresh
    end
    common.count(out, event.num_input_tokens, out.state.tokens)
    -- Triton writes a list of one as a number, and a zero where none were asked for.
    local logprobs = event.output_log_probs
    if type(logprobs) == "table" then
      openai.logprobs(logprobs, out)
    elseif logprobs ~= 0 then
      out:logprob(logprobs)
    end
  end,
})
