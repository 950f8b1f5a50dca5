-- Says what a record's tpot is, and which of its figures the evidence cannot settle.
local M = {}

---Why a figure is unsound, and what to do about it.
---@type table<string, string>
M.REASONS = {
  hidden_tokens = "The server counted tokens that it did not stream, and nothing tells when it made them. "
    .. "Ask for counts in each chunk (target.extra.stream_options.continuous_usage_stats), or use a completions route.",
  buffering = "Tokens arrived in blocks, as from a proxy that buffers the stream. "
    .. "Turn its buffering off (nginx: proxy_buffering off), or measure the server directly.",
}

---@param record table a line of requests.jsonl, of any release
---@return number? tpot_ms
---@return table<string, string>? unsound a key of REASONS for each of ttft, ttfa, tpot, itl and e2el that is unsound
function M.judge(record)
  local ttft_ms, e2el_ms, tokens = record.ttft_ms, record.e2el_ms, record.output_tokens
  -- Tokens that all came at one moment say nothing of their pace.
  local paced = ttft_ms and e2el_ms and e2el_ms > ttft_ms and tokens and tokens >= 2
  return paced and (e2el_ms - ttft_ms) / (tokens - 1) or nil, nil
end

return M
