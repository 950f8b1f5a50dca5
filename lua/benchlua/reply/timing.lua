-- Writes a reply's times into its record, with the evidence from which record.pace judges them.
local blocks = require("benchlua.record.blocks")
local playback = require("benchlua.reply.playback")
local spans = require("benchlua.reply.span")
local to_ms = require("benchlua.record.round").to_ms

local M = {}

-- Fewer tokens than this may well be one step's.
local MIN_HELD_TOKENS = 8
-- An estimate is as good as a count while it finds about one token in each frame.
local MAX_ESTIMATE_PER_FRAME = 1.1
-- Tokens cannot arrive much faster than the server says that it made them, unless they were held up.
local MAX_RUSH = 2

---@param pick fun(a: number, b: number): number
---@param a number?
---@param b number?
---@return number?
local function either(pick, a, b)
  return a and b and pick(a, b) or a or b
end

---@param out Out
---@param span Span?
---@return number? seconds when the server stopped generating this choice
local function end_of(out, span)
  local ran_on = span and span.end_s
  -- Of a reply whose every token was hidden, only the finish was seen.
  return ran_on or out.last_s or (out.output_tokens or 0) > 0 and out.finish_s or nil
end

---@param record Record
---@param out Out
---@param span Span?
---@param sent_s number
local function add_times(record, out, span, sent_s)
  local first_s, answer_s, end_s = out.first_s, out.first_answer_s, end_of(out, span)
  if out.others then
    local unshown = span and span.others_ran_on
    for _, other in ipairs(out.others) do
      first_s, answer_s =
        either(math.min, first_s, other.first_s), either(math.min, answer_s, other.first_answer_s)
      end_s = either(math.max, end_s, unshown and other.finish_s or other.last_s)
    end
  end
  record.ttft_ms = first_s and to_ms(first_s - sent_s)
  record.ttfa_ms = answer_s and to_ms(answer_s - sent_s)
  record.e2el_ms = end_s and to_ms(end_s - sent_s)
  record.itl_ms = out.itl_ms
  if end_s and not (first_s or out.last_s) then record.silent = true end
end

---@param record Record
---@param out Out
---@param span Span
---@param target Target
---@return string? reason a key of pace.REASONS
local function unsoundness(record, out, span, target)
  -- The built-in mock has no proxy before it, and may be told to take no time at all.
  if not target.mock and blocks.is_buffered(record) then return "buffering" end
  if span.unsound then return span.unsound end
  if span.tokens == 0 then return not target.mock and span.shown >= MIN_HELD_TOKENS and "one_chunk" or nil end
  local decode_ms = not out.others and out.server_ms and out.server_ms.decode
  local rushed = decode_ms
    and span.span_ms / span.tokens * MAX_RUSH < decode_ms / (out.output_tokens or math.huge)
  if rushed and span.tokens >= MIN_HELD_TOKENS then return "buffering" end
  return record.token_source == "estimate"
      and span.tokens > MAX_ESTIMATE_PER_FRAME * out.frames
      and "uncounted"
    or nil
end

---@param record Record with its `token_source` and `stamp_error_ms`
---@param out Out
---@param reply Reply
---@param sent_s number
---@param target Target
function M.add(record, out, reply, sent_s, target)
  -- Sound and images are cut into frames without regard to tokens, so they show nothing of their pace.
  local media = out.playback or out.backend.quantities and not out.backend.generates
  local tokens = reply.ok and out.framing ~= "body" and not media and reply.output_tokens or 0
  local about = { sent_s = sent_s, target = target, counted = record.token_source == "server" }
  local span = tokens > 0 and spans.of(out, reply, about) or nil
  add_times(record, out, span, sent_s)
  if out.playback then playback.write(record, out.playback, sent_s) end
  if media and record.ttft_ms then record.paced_tokens = 0 end
  if out.audio_stream and out.audio_stream.untimed then
    record.untimed_sound = out.audio_stream.untimed
    record.ttft_ms, record.ttfa_ms, record.itl_ms = nil, nil, nil
  end
  if not span then return end
  record.paced_tokens = math.floor(span.tokens * 100 + 0.5) / 100
  if math.abs(span.span_ms - (record.e2el_ms - record.ttft_ms)) > 0.002 then
    record.paced_ms = to_ms(span.span_ms / 1e3)
  end
  local late = math.min(math.floor(span.late + 0.5), tokens - 1)
  local early = math.min(math.floor((span.early or 1) + 0.5), tokens - late)
  if early > 1 then record.early_tokens = early end
  if late > 0 then record.late_tokens = late end
  local unsound = unsoundness(record, out, span, target)
  if unsound then record.unsound = unsound end
end

return M
