-- Notes when a sequence's frames came, and what they prove about its tokens. It runs for every frame.
local Out = require("benchlua.reply.out")
local playback = require("benchlua.reply.playback")
local to_ms = require("benchlua.record.round").to_ms

local BLANK, ANSWER = Out.BLANK, Out.ANSWER

-- Counts this close together left the server, or a proxy, as one.
local SAME_MOMENT_S = 0.0005
local MIN_UNSHOWN_TOKENS = 3

---The first and the last reading of a count that rises as the reply goes on.
---@class RunningCount
---@field first integer
---@field first_s number
---@field last integer
---@field last_s number
---@field frames integer how many frames with content raised it
---@field at_first_frame integer
---@field at_last_frame integer

local M = {}

---@param out Out
---@param time_s number
local function stamp(out, time_s)
  local frames = out.frames
  if frames == 0 then
    out.first_s, out.leading_blanks = time_s, out.blanks
  else
    out.itl_ms[frames] = to_ms(time_s - out.last_s)
    out.inner_blanks = out.inner_blanks + out.blanks
  end
  if out.carried == ANSWER and not out.first_answer_s then
    out.first_answer_s, out.answer_frame, out.blanks_before_answer = time_s, frames + 1, out.inner_blanks
  end
  out.frames, out.blanks = frames + 1, 0
  out.last_s = time_s
end

---@param out Out
---@param count integer
---@param time_s number
local function note_count(out, count, time_s)
  local running = out.running
  if not running then
    -- stylua: ignore
    running = { first = 0, first_s = time_s, last = 0, last_s = time_s, frames = 0, at_first_frame = 1, at_last_frame = 0 }
    out.running = running
  elseif count <= running.last then
    return
  end
  if running.first == running.last and time_s - running.last_s < SAME_MOMENT_S then
    running.first, running.first_s = count, time_s
  end
  running.last, running.last_s = count, time_s
  if out.carried > BLANK then
    running.frames, running.at_last_frame = running.frames + 1, count
    if out.frames == 1 then running.at_first_frame = count end
  end
end

---Call it after each frame of a stream was decoded.
---@param out Out
---@param time_s number
---@return boolean carried_content
function M.note(out, time_s)
  local carried = out.carried
  if carried > BLANK then
    stamp(out, time_s)
    if out.playback then playback.note(out.playback, time_s) end
  elseif carried == BLANK then
    out.blank_s, out.blanks = out.blank_s or {}, out.blanks + 1
    out.blank_s[out.blanks] = time_s
  end
  if not out.finish_s then
    -- Reasoning that is not shown may enter the count at any time, long after it was made.
    local count = out.listed_tokens
      or out.logprobs and #out.logprobs
      or out.output_tokens and out.output_tokens - (not out.reasoning_parts and out.reasoning_tokens or 0)
    if count and count > 0 and (out.running or not out.finished) then note_count(out, count, time_s) end
    if out.finished then out.finish_s = time_s end
  end
  return carried > BLANK
end

---Told to ignore the end of text, a model may repeat its end token, which vLLM and others send as
---empty chunks. One may be a finish that has its own chunk, so a few prove nothing.
---@param out Out
---@param unshown integer tokens that the server counted beyond the frames with content
function M.stamp_trailing_blanks(out, unshown)
  local blanks = out.blanks
  if blanks < MIN_UNSHOWN_TOKENS or unshown < blanks - 1 then return end
  out.carried, out.blanks = out.frames == 0 and ANSWER or BLANK, 0
  for i = 1, math.min(blanks, unshown) do
    stamp(out, out.blank_s[i])
  end
end

---@param out Out
---@param frame integer counts frames with content, from 1
---@return number seconds
function M.time_of(out, frame)
  local time_s = out.first_s --[[@as number]]
  for i = 1, frame - 1 do
    time_s = time_s + out.itl_ms[i] / 1e3
  end
  return time_s
end

return M
