-- Finds a span of time and the tokens that one sequence made in it, from the best evidence that a reply has.
local place = require("benchlua.reply.placement")
local shown = require("benchlua.reply.shown")
local timeline = require("benchlua.reply.timeline")

local max, min = math.max, math.min

-- A model's end token and the tags around its reasoning are counted, and never shown.
local MARKUP_TOKENS = 3
-- Nor are those between a tool's name and its arguments.
local CALL_MARKUP_TOKENS = 4
-- Reasoning with so many more tokens than its text is a summary, which is not streamed at the model's pace.
local SUMMARY_RATIO = 1.3

---@class Span: Placement
---@field others_ran_on? boolean the other choices too made tokens until their finish
---@field end_s? number when generation ended, if that was after the last frame

local M = {}

---@param out Out
---@return number seconds
local function duration_of(out)
  return out.first_s and (out.finish_s or out.last_s) - out.first_s or 0
end

---The server counts all choices together. What their text leaves open, their durations tell: they have one pace.
---@param out Out
---@param tokens integer of all choices
---@param target Target
---@return integer tokens of the first
---@return boolean unshown there are more tokens than their text has
local function first_choices_share(out, tokens, target)
  local choices, own = 1 + #out.others, shown.count(out, 1, target)
  local all_shown, all_s = own.tokens, duration_of(out)
  for _, other in ipairs(out.others) do
    all_shown, all_s = all_shown + shown.count(other, 1, target).tokens, all_s + duration_of(other)
  end
  local unshown = tokens - all_shown > MARKUP_TOKENS * choices
  local share = tokens * own.tokens / max(all_shown, 1)
  if unshown and out.frames > 1 and out.last_s > out.first_s then
    local per_s = (own.tokens - own.first) / (out.last_s - out.first_s)
    share = tokens / choices + (duration_of(out) - all_s / choices) * per_s
  end
  return math.floor(max(1, min(share, tokens)) + 0.5), unshown
end

---@param out Out
---@param tokens integer that the count must have reached, if it is to cover the reply
---@return Span?
local function from_running_count(out, tokens)
  local running = out.running
  if not running or running.last == running.first or running.frames * 2 < out.frames then return nil end
  -- Beside other choices, a count may be this choice's own or that of all.
  local covers = out.others and math.abs(running.last - tokens) <= MARKUP_TOKENS + tokens / 10
    or not out.others and running.last >= tokens - MARKUP_TOKENS
  if not covers then return nil end
  local ran_on = running.last_s > out.last_s
  return {
    tokens = running.last - running.first,
    span_ms = (running.last_s - running.first_s) * 1e3,
    early = running.at_first_frame
      + (not out.reasoning_parts and not out.others and out.reasoning_tokens or 0),
    late = ran_on and running.last - running.at_last_frame or 0,
    end_s = ran_on and running.last_s or nil,
    unplaced = 0,
  }
end

---@param stretch Stretch|{ out: Out, from: integer, about: Circumstances }
---@return Shown
local function count_text(stretch)
  local text = shown.count(stretch.out, stretch.from, stretch.about.target)
  -- A total that is itself our count of the text has no more in it.
  if not stretch.about.counted then
    text.tokens, text.error_share = stretch.tokens, 0
  end
  return text
end

---@param out Out
---@param from integer the first frame to look at
---@param tokens integer
---@param reasoning integer
---@param about Circumstances
---@return Span
local function from_frames(out, from, tokens, reasoning, about)
  local first_s = from == 1 and out.first_s or out.first_answer_s --[[@as number]]
  local gaps_ms = from == 1 and out.itl_ms or table.move(out.itl_ms, from, out.frames - 1, 1, {})
  local span = place({
    gaps_ms = gaps_ms,
    before_ms = (first_s - about.sent_s) * 1e3,
    span_ms = (out.last_s - first_s) * 1e3,
    tail_ms = about.counted and max(0, (out.finish_s or 0) - out.last_s) * 1e3 or 0,
    tokens = tokens,
    reasoning = reasoning,
    leading_blanks = from == 1 and reasoning == 0 and about.counted and out.leading_blanks or 0,
    inner_blanks = out.inner_blanks - (from > 1 and out.blanks_before_answer or 0),
    markup = out.calls and #out.calls * CALL_MARKUP_TOKENS or 0,
    count_text = count_text,
    out = out,
    from = from,
    about = about,
  }) --[[@as Span]]
  if from > 1 then span.early = nil end
  span.end_s = span.late > 0 and out.finish_s or nil
  return span
end

---@param out Out
---@param tokens integer
---@param reasoning integer as the server counted it; 0 if it did not
---@param about Circumstances
---@return Span
local function from_total(out, tokens, reasoning, about)
  if not out.reasoning_parts then
    local hidden = not out.thinks_in_text and min(reasoning, max(0, tokens - out.frames)) or 0
    local span = from_frames(out, 1, tokens - hidden, hidden, about)
    span.early = span.early or tokens - span.tokens
    return span
  end
  local span = from_frames(out, 1, tokens, 0, about)
  if span.unplaced == 0 or not out.answer_frame then
    span.early = span.early or tokens - span.tokens
    if span.unplaced > 0 then span.unsound = "hidden_tokens" end
    return span
  end
  local thoughts = shown.count(out, 1, about.target).tokens
    - shown.count(out, out.answer_frame, about.target).tokens
  if reasoning > 0 and reasoning <= thoughts * SUMMARY_RATIO + MARKUP_TOKENS then return span end
  return from_frames(out, out.answer_frame, max(1, tokens - max(reasoning, thoughts)), 0, about)
end

---@class Circumstances
---@field sent_s number
---@field target Target
---@field counted boolean the server counted the tokens, so there may be more than were shown

---May add frames to `out`, for tokens that came as empty chunks.
---@param out Out of a stream that succeeded
---@param reply Reply with its counts complete
---@param about Circumstances
---@return Span? span nil if nothing was shown
function M.of(out, reply, about)
  local choices = 1 + (out.others and #out.others or 0)
  local reasoning = math.floor((reply.reasoning_tokens or 0) / choices)
  local hidden = not (out.reasoning_parts or out.thinks_in_text) and reasoning or 0
  local tokens = reply.output_tokens --[[@as integer]]
  local unshown
  if out.others then
    tokens, unshown = first_choices_share(out, tokens - hidden * choices, about.target)
    tokens = out.listed_tokens or tokens + hidden
  end
  local span = out.frames > 0 and from_running_count(out, tokens - hidden) or nil
  if about.counted then timeline.stamp_trailing_blanks(out, tokens - hidden - out.frames) end
  if out.frames == 0 then return nil end
  span = span or from_total(out, tokens, reasoning, about)
  local decode_ms = choices == 1 and out.server_ms and out.server_ms.decode
  if span.unsound == "hidden_tokens" and decode_ms then
    span.tokens, span.span_ms, span.unsound = tokens - 1, decode_ms, nil
  end
  if out.others then
    local scale = reply.output_tokens / max(tokens, 1)
    span.early, span.late, span.others_ran_on = (span.early or 1) * scale, span.late * scale, unshown
  end
  return span
end

return M
