-- Decodes the replies of OpenAI's completions and chat, with what other servers add to them.
local common = require("benchlua.backends.shared.common")

local M = {}

local problem_in = common.problem
-- Fields of a tool call that its server wants back in the next turn.
local CALL_EXTRAS = { "extra_content", "provider_specific_fields", "thought_signature" }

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

return M
