-- Groups a reply's frames by the moments at which they arrived, to tell a buffering proxy from a model.
local M = {}

local max, min = math.max, math.min

-- Speculative decoding accepts a few tokens a step, and some servers send a frame for each. A proxy's buffer
-- holds more than that.
local MIN_BLOCK_FRAMES = 8
local MIN_WHOLE_REPLY_FRAMES = 4
-- Several choices share a block, and the record has the frames of one.
local MIN_FRAMES_OF_A_CHOICE = 3
-- No model makes a step in 50 µs. A longer gap is none either if it is tiny beside the rest of the reply.
local NO_GAP_MS, MAX_BESIDE_REPLY_MS, MAX_BESIDE_GAPS_MS, TINY = 0.05, 0.5, 2, 0.1

---@param ttft_ms number
---@param span_ms number from the first frame to the last
---@param gaps integer
---@return number ms frames that are closer than this came at one moment
function M.least_gap_ms(ttft_ms, span_ms, gaps)
  local beside_reply = min(MAX_BESIDE_REPLY_MS, TINY * (ttft_ms + span_ms) / (gaps + 1))
  return max(NO_GAP_MS, beside_reply, min(MAX_BESIDE_GAPS_MS, TINY * span_ms / max(gaps, 1)))
end

---Whether most frames came in blocks. A client that reads late also finds many at once, but then the error of
---their stamps covers the wait before them.
---@param record Record of a streamed reply
---@return boolean
function M.is_buffered(record)
  local gaps_ms = record.itl_ms --[[@as number[] ]]
  local ttft_ms = record.ttft_ms --[[@as number]]
  local count = #gaps_ms
  local least_ms = M.least_gap_ms(ttft_ms, record.e2el_ms - ttft_ms, count)
  local block = max(MIN_FRAMES_OF_A_CHOICE, MIN_BLOCK_FRAMES / (record.choices or 1))
  local smallest = min(block, max(MIN_WHOLE_REPLY_FRAMES, count + 1))
  local held, size, wait_ms = 0, 1, ttft_ms
  for i = 1, count + 1 do
    local gap_ms = gaps_ms[i] or math.huge
    if gap_ms < least_ms then
      size = size + 1
    else
      if size >= smallest and (record.stamp_error_ms or 0) < wait_ms / 2 then held = held + size end
      size, wait_ms = 1, gap_ms
    end
  end
  return held * 2 > count
end

return M
