-- Reads token counts and a server's own timings, in the layouts of all the usual providers.
local M = {}

local NONE = {}

---@class Usage
---@field input_tokens? integer the whole prompt, cached tokens included
---@field output_tokens? integer reasoning included
---@field cached_tokens? integer
---@field reasoning_tokens? integer

---@param count any
---@param known integer?
---@param name string
---@return integer?
local function newest(count, known, name)
  if count == nil then
    return known
  elseif type(count) ~= "number" or count % 1 ~= 0 then
    error(("%s must be a whole number, not the %s %s"):format(name, type(count), tostring(count)), 0)
  end
  return count >= 0 and count or known -- some servers write -1 for "unknown"
end

---Anthropic and Bedrock count only the part of the prompt after the cache, and a later event may omit any part.
---@param out Out
---@param usage table
---@return integer? input
---@return integer? cached
local function read_input(out, usage)
  local details = usage.prompt_tokens_details or usage.input_tokens_details or NONE
  local read = usage.cache_read_input_tokens or usage.cacheReadInputTokens
  local cached = usage.cached_tokens
    or details.cached_tokens
    or usage.prompt_cache_hit_tokens
    or usage.num_cached_tokens
    or usage.cachedContentTokenCount
    or read
  local whole = usage.prompt_tokens or usage.promptTokenCount or usage.prompt_eval_count
  if whole then return whole, cached end
  local given = newest(usage.input_tokens or usage.inputTokens, nil, "input_tokens")
  local written = usage.cache_creation_input_tokens or usage.cacheWriteInputTokens
  if not (read or written or out.input_parts) then return given, cached end
  local parts = out.input_parts or { uncached = out.input_tokens or 0, read = 0, written = 0 }
  parts.uncached = given ~= 0 and given or parts.uncached
  parts.read, parts.written = math.max(read or 0, parts.read), math.max(written or 0, parts.written)
  out.input_parts = parts
  return parts.uncached + parts.read + parts.written, cached and math.max(cached, parts.read)
end

---@param usage table
---@return integer? output
---@return integer? reasoning
local function read_output(usage)
  local answer, thoughts = usage.candidatesTokenCount, usage.thoughtsTokenCount
  if answer or thoughts then return (answer or 0) + (thoughts or 0), thoughts end
  local details = usage.completion_tokens_details or usage.output_tokens_details or NONE
  return usage.output_tokens or usage.completion_tokens or usage.outputTokens or usage.eval_count,
    details.reasoning_tokens or details.thinking_tokens or usage.reasoning_tokens
end

---@param out Out
---@param usage table
local function read_quantities(out, usage)
  for name in pairs(out.backend.quantities) do
    local amount = usage[name]
    if amount ~= nil then
      if type(amount) ~= "number" or not (amount >= 0 and amount < math.huge) then
        error(
          ("%s must be a number from 0 up, not the %s %s"):format(name, type(amount), tostring(amount)),
          0
        )
      end
      out.quantities = out.quantities or {}
      out.quantities[name] = amount
    end
  end
end

---Keeps totals so far: the last of each wins. Some servers send them with every token.
---@param out Out
---@param usage table?
function M.read(out, usage)
  if usage == nil then return end
  local input, cached = read_input(out, usage)
  local output, reasoning = read_output(usage)
  out.input_tokens = newest(input, out.input_tokens, "input_tokens")
  out.output_tokens = newest(output, out.output_tokens, "output_tokens")
  out.cached_tokens = newest(cached, out.cached_tokens, "cached_tokens")
  out.reasoning_tokens = newest(reasoning, out.reasoning_tokens, "reasoning_tokens")
  if input and output and type(usage.total_tokens) == "number" then
    out.unlisted_tokens = usage.total_tokens - input - output - (usage.cache_creation_input_tokens or 0)
  end
  if out.backend.quantities then read_quantities(out, usage) end
end

---Some servers leave reasoning out of the output count (xAI, Gemini's OpenAI route), and some gateways leave
---cached tokens out of the input count. The total, or a part that is larger than its whole, gives them away.
---@param out Out
---@param limit integer? the most output tokens that were asked for
function M.reconcile(out, limit)
  local output, reasoning, unlisted = out.output_tokens, out.reasoning_tokens or 0, out.unlisted_tokens or 0
  if not (output and out.backend.generates) then return end
  if reasoning > output or reasoning > 0 and unlisted >= reasoning and unlisted ~= out.cached_tokens then
    out.output_tokens = output + reasoning
  elseif unlisted > 0 and unlisted == out.cached_tokens then
    out.input_tokens = out.input_tokens + unlisted
  elseif
    unlisted > 0
    and reasoning == 0
    and out.input_tokens > 0
    and output + unlisted <= (limit or math.huge)
  then
    out.output_tokens, out.reasoning_tokens = output + unlisted, unlisted
  end
end

-- stylua: ignore
-- For each phase, its names and the milliseconds in their units: ours, vLLM's, llama.cpp's, Ollama's, then
-- Groq's and Cerebras's.
local TIMINGS = {
  queue = { queue_ms = 1, queue_time_ms = 1, queue_time = 1e3 },
  prefill = { prefill_ms = 1, time_to_first_token_ms = 1, prompt_ms = 1, prompt_eval_duration = 1e-6, prompt_time = 1e3 },
  decode = { decode_ms = 1, generation_time_ms = 1, predicted_ms = 1, eval_duration = 1e-6, completion_time = 1e3 },
}

---@param out Out
---@param timings table?
function M.read_timings(out, timings)
  if type(timings) ~= "table" then return end
  for phase, units in pairs(TIMINGS) do
    for name, unit_ms in pairs(units) do
      local time = timings[name]
      if type(time) == "number" and time >= 0 and time < math.huge then
        out.server_ms = out.server_ms or {}
        out.server_ms[phase] = math.floor(time * unit_ms * 1e3 + 0.5) / 1e3
      end
    end
  end
end

return M
