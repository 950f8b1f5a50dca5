-- Says what a record's tpot is, and which of its figures the evidence cannot settle.
local blocks = require("benchlua.record.blocks")

local M = {}

---Why a figure is unsound, and what to do about it.
---@type table<string, string>
M.REASONS = {
  hidden_tokens = "The server counted tokens that it did not stream, and nothing tells when it made them. "
    .. "Give the model's --tokenizer, or ask vLLM or SGLang for a count in each chunk "
    .. "(stream_options.continuous_usage_stats in target.extra).",
  late_finish = "The server counted tokens that it did not stream, and finished much later than they explain. "
    .. "Ask vLLM or SGLang for a count in each chunk (stream_options.continuous_usage_stats in target.extra).",
  buffering = "Tokens arrived in blocks, as from a proxy that buffers the stream, and ttft includes the wait for "
    .. "the first block. Turn the buffering off (nginx: proxy_buffering off), or measure the server directly.",
  one_chunk = "Whole replies arrived in one chunk, which says nothing of the model's pace. "
    .. "A gateway or a tool parser may be holding them back. Limit e2el instead.",
  uncounted = "The server gave no token count, and its chunks hold several tokens each. "
    .. "Give the model's --tokenizer.",
}

local UNSOUND = {
  hidden_tokens = { tpot = "hidden_tokens" },
  late_finish = { tpot = "late_finish", e2el = "late_finish" },
  buffering = { tpot = "buffering", itl = "buffering" },
  one_chunk = { tpot = "one_chunk", itl = "one_chunk" },
  uncounted = { tpot = "uncounted" },
}

---@param record Record of any release
---@return number? tpot_ms
---@return table<string, string>? unsound a key of REASONS for each figure that is unsound; the table is shared
function M.judge(record)
  if not (record.ttft_ms and record.e2el_ms) then return nil, UNSOUND[record.unsound] end
  local tokens, reason = record.paced_tokens, record.unsound
  if not tokens then
    -- Release 1.0 kept no evidence but the gaps.
    tokens = (record.output_tokens or 0) - 1
    reason = reason or record.itl_ms and blocks.is_buffered(record) and "buffering" or nil
  end
  local span_ms = record.paced_ms or record.e2el_ms - record.ttft_ms
  -- Tokens that all came at one moment say nothing of their pace.
  return tokens > 0 and span_ms > 0 and span_ms / tokens or nil, UNSOUND[reason]
end

return M
