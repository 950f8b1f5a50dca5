local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param event table the last one
---@param out bl.Out
local function decode_end(event, out)
  -- `tokens_cached` is what the slot holds afterwards; the hits are `cache_n`.
  common.count(out, event.tokens_evaluated, nil, event.timings and event.timings.cache_n)
  out.state.timings = common.copy(event.timings)
  out:timings(event.timings)
  out:finish(event.stop_type)
end

return bl.backend({
  description = "llama.cpp's own /completion",
  port = 8080,
  key_env = "LLAMA_API_KEY",
  metrics_path = "/metrics",
  needs_model = false,
  unsupported = common.cannot("min_tokens", "tools", "tool_choice", "response_format"),
  request = function(request)
    local top_logprobs = common.top_logprobs(request)
    local body = {
      model = request.model,
      prompt = request.token_ids or common.prompt(request),
      n_predict = request.max_tokens,
      ignore_eos = request.ignore_eos,
      stream = request.stream ~= false,
      n_probs = top_logprobs and math.max(1, top_logprobs),
      temperature = request.temperature,
      top_p = request.top_p,
      top_k = request.top_k,
      seed = request.seed,
      stop = common.stop_list(request),
    }
    return { path = "/completion", json = body, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then return out:fail(problem) end
    out:text(event.content)
    openai.logprobs(event.completion_probabilities, out)
    common.count(out, nil, event.tokens_predicted)
    if event.stop then decode_end(event, out) end
  end,
  models = openai.models,
  tokenize = openai.tokenize,
  apply_template = openai.apply_template,
  reset_cache = function(http)
    local slots, why = common.ask_for(http, { path = "/props" }, "total_slots", "number")
    for slot = 0, (slots or 0) - 1 do
      local erased, why_not =
        common.ask(http, { method = "POST", path = ("/slots/%d?action=erase"):format(slot) })
      if not erased then return false, why_not .. " (or send extra = { cache_prompt = false })" end
    end
    return slots ~= nil, why
  end,
})
