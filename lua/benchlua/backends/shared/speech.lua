-- Sends speech as a microphone would: a frame at a time, in real time.
local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")

local M = {}

-- About -40 dB.
local QUIET = 327
local MAX_CACHED_BYTES = 2 ^ 24

---A load sends the same few files many times. By the size of a frame, then by the samples.
---@type table<integer, table<string, string[]>>, integer
local cache, cached_bytes = {}, 0

---@param samples string
---@param size integer bytes in a frame
---@return string[] events
local function encode(samples, size)
  local events = cache[size] and cache[size][samples]
  if events then return events end
  events = {}
  for first = 1, #samples, size do
    local audio = bl.base64(samples:sub(first, first + size - 1))
    events[#events + 1] = '{"type":"input_audio_buffer.append","audio":"' .. audio .. '"}'
  end
  if cached_bytes > MAX_CACHED_BYTES then
    cache, cached_bytes = {}, 0
  end
  cache[size] = cache[size] or {}
  cache[size][samples], cached_bytes = events, cached_bytes + #samples
  return events
end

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
  local per_frame = math.floor(rate * frame_ms / 1000)
  local events = encode(samples, 2 * per_frame)
  for i, event in ipairs(events) do
    messages[#messages + 1] = { text = event, at = from_s + (i - 1) * per_frame / rate }
  end
  return from_s + #events * per_frame / rate
end

return M
