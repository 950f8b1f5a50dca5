-- Sends speech as a microphone would: a frame at a time, in real time.
local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")

local M = {}

-- About -40 dB.
local QUIET = 327

---@param samples string 16-bit
---@return string samples up to the last that is not quiet
function M.trim(samples)
  for at = #samples - 1, 1, -2 do
    local low, high = samples:byte(at, at + 1)
    local value = low + 256 * high
    if value > QUIET and value < 65536 - QUIET then return samples:sub(1, at + 1) end
  end
  return samples
end

---Adds an `input_audio_buffer.append` for each frame. The first leaves at `from_s`, as if it had just been heard.
---@param messages bl.Message[]
---@param samples string 16-bit
---@param rate integer
---@param from_s number
---@param target bl.Target whose `options.frame_ms` is a frame's length
---@return number end_s when the next frame would leave
function M.append(messages, samples, rate, from_s, target)
  local frame_ms = common.option(target, "frame_ms") or 20
  if type(frame_ms) ~= "number" or not (frame_ms >= 1 and frame_ms <= 60000) then
    common.refuse("target.options.frame_ms is a number from 1 to 60000, not %s", tostring(frame_ms))
  end
  local size, at_s = 2 * math.floor(rate * frame_ms / 1000), from_s
  for first = 1, #samples, size do
    local audio = bl.base64(samples:sub(first, first + size - 1))
    messages[#messages + 1] =
      { text = '{"type":"input_audio_buffer.append","audio":"' .. audio .. '"}', at = at_s }
    at_s = from_s + (first + size - 1) / 2 / rate
  end
  return at_s
end

return M
