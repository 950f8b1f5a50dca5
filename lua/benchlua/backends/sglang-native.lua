local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")
local sglang = require("benchlua.backends.shared.sglang")

---Events repeat all the text so far, unless the server runs with --incremental-streaming-output.
---@param event table
---@param state table
---@return boolean
local function is_cumulative(event, state)
  if state.cumulative == nil and state.text ~= "" and (event.text or "") ~= "" then
    -- The text alone could mislead: in "ha", "ha" the second piece starts with the first.
    local ids, text = event.output_ids, event.text
    local repeats = text:sub(1, #state.text) == state.text
    state.cumulative = repeats and (not ids or #ids >= event.meta_info.completion_tokens)
  end
  return state.cumulative == true
end

---@param event table
---@param out bl.Out
local function decode_progress(event, out)
  local state, meta, text = out.state, event.meta_info, event.text or ""
  state.text, state.tokens = state.text or "", state.tokens or 0
  local fresh = meta.completion_tokens - state.tokens
  out:text(is_cumulative(event, state) and text:sub(#state.text + 1) or text)
  if text ~= "" then state.text = text end
  if fresh > 0 then
    out:tick()
    state.tokens = meta.completion_tokens
  end
  local logprobs = meta.output_token_logprobs
  for i = logprobs and math.max(1, #logprobs - fresh + 1) or 1, logprobs and #logprobs or 0 do
    out:logprob(logprobs[i][1])
  end
end

return bl.backend({
  description = "SGLang's own /generate",
  port = 30000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  needs_model = false,
  unsupported = common.cannot("tools", "tool_choice", "response_format"),
  request = function(request)
    local top_logprobs = common.top_logprobs(request)
    local body = {
      text = not request.token_ids and common.prompt(request) or nil,
      input_ids = request.token_ids,
      stream = request.stream ~= false,
      return_logprob = top_logprobs and true,
      top_logprobs_num = top_logprobs,
      sampling_params = {
        max_new_tokens = request.max_tokens,
        min_new_tokens = request.min_tokens,
        ignore_eos = request.ignore_eos,
        temperature = request.temperature,
        top_p = request.top_p,
        top_k = request.top_k,
        sampling_seed = request.seed,
        stop = request.stop,
      },
    }
    return { path = "/generate", json = body, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then return out:fail(problem) end
    local meta = event.meta_info
    local reason = meta.finish_reason
    if reason and reason.type == "abort" then
      return out:fail(reason.message or "the server aborted the request")
    end
    decode_progress(event, out)
    common.count(out, meta.prompt_tokens, meta.completion_tokens, meta.cached_tokens)
    if reason then out:finish(reason.type) end
  end,
  models = openai.models,
  tokenize = openai.tokenize,
  reset_cache = sglang.reset_cache,
})
