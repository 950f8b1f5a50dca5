-- Judges whether a reply that came without an error is an answer, whatever its protocol.
local error_text = require("benchlua.reply.error_text")

local M = {}

-- Parts of the finish reasons under which the user did not get an answer, in lower case; the first that fits
-- wins. Any other reason, such as stop, length, end_turn or tool_use, ends an answer.
-- stylua: ignore
local BAD_REASONS = {
  { code = "filtered", words = "a filter ended the reply", "filter", "guardrail", "safety", "recitation", "blocklist",
    "blacklist", "blocked", "prohibited", "spii", "sensitive", "toxic", "moderat", "model_armor", "^language$" },
  { code = "refused", words = "the model refused to answer", "refus" },
  { code = "aborted", words = "the server gave up on the reply", "abort", "cancel", "time_?out", "timed_out",
    "time_limit", "insufficient", "overload", "interrupt" },
  { code = "error", words = "an error ended the reply", "error", "fail", "malformed", "unexpected_tool",
    "too_many_tool", "missing_thought", "no_image", "^other$", "_other$" },
}
local USUAL_REASONS = { stop = true, length = true }

---@param kind string
---@param code string
---@param message string
---@param ... any
---@return Problem
local function problem(kind, code, message, ...)
  return { kind = kind, code = code, message = error_text(message:format(...)) }
end

---@param reason string?
---@return Problem?
function M.of_reason(reason)
  if not reason or USUAL_REASONS[reason] then return nil end
  local lower = reason:lower()
  for _, bad in ipairs(BAD_REASONS) do
    for _, pattern in ipairs(bad) do
      if lower:find(pattern) then return problem("server", bad.code, "%s: %s", bad.words, reason) end
    end
  end
end

---@param out Out
---@return boolean
local function is_empty(out)
  if out.text_parts[1] or out.reasoning_parts or out.calls or out.ticked or out.logprobs then return false end
  if (out.output_tokens or 0) > 0 or out.result_count then return false end
  for _, amount in pairs(out.quantities or {}) do
    if amount > 0 then return false end
  end
  -- A backend may take a whole body for an answer without looking for text, as that of a classifier does.
  return out.framing ~= "body"
    or (out.expects_text or out.finish_reason or out.output_tokens or out.quantities) ~= nil
end

---@param out Out
---@return Problem?
local function of_choices(out)
  local finished = out.finish_reason and 1 or 0
  for _, other in ipairs(out.others or {}) do
    local bad = other.error or M.of_reason(other.finish_reason)
    if bad then return bad end
    finished = finished + (other.finish_reason and 1 or 0)
  end
  local seen = 1 + #(out.others or {})
  if seen > 1 and finished < seen and out.framing ~= "body" then
    return problem(
      "truncated",
      "open_choice",
      "the stream ended with %d of %d choices open",
      seen - finished,
      seen
    )
  elseif seen < out.asked.choices then
    return problem(
      "server",
      "incomplete",
      "the reply has %d of the %d choices asked for",
      seen,
      out.asked.choices
    )
  end
end

---@param out Out
---@return Problem?
function M.judge(out)
  local asked = out.asked
  local bad = M.of_reason(out.finish_reason) or out.numbers_choices and of_choices(out)
  if bad then
    return bad
  elseif out.result_count and out.result_count < (asked.results or 1) then
    local code = out.result_count == 0 and "empty" or "incomplete"
    return problem(
      "server",
      code,
      "the reply has %d of the %d results asked for",
      out.result_count,
      asked.results or 1
    )
  elseif (out.backend.generates or out.backend.quantities) and asked.tokens ~= 0 and is_empty(out) then
    return problem("server", "empty", "the reply has no content and no tokens")
  end
end

return M
