-- Plays a reply's sound as a listener's device would: from the first sample on, pausing whenever it runs dry.
local to_ms = require("benchlua.record.round").to_ms

---@class Playback
---@field length_s number all the sound so far
---@field fresh_s number the part of it that is in the frame being decoded
---@field first_s? number when the first sample came
---@field dry_at_s? number when the sound that has come will have been played
---@field longest_pause_s number
---@field paused_s number

local M = {}

---Adds sound to the frame being decoded. This is `out:sound`.
---@param out Out
---@param seconds number?
function M.add(out, seconds)
  if seconds == nil or seconds == 0 then return end
  if type(seconds) ~= "number" or not (seconds > 0 and seconds < math.huge) then
    error(("out:sound takes seconds, not the %s %s"):format(type(seconds), tostring(seconds)), 0)
  end
  if not out.playback then
    if not (out.backend.quantities and out.backend.quantities.audio_s) then
      error('out:sound needs quantities = { audio_s = { unit = "s" } } in the backend', 0)
    end
    out.playback = { length_s = 0, fresh_s = 0, longest_pause_s = 0, paused_s = 0 }
    out.quantities = out.quantities or {}
  end
  local playback = out.playback --[[@as Playback]]
  playback.length_s, playback.fresh_s = playback.length_s + seconds, playback.fresh_s + seconds
  out.quantities.audio_s = to_ms(playback.length_s) / 1e3
  out:tick()
end

---Call it after each frame of a stream was decoded.
---@param playback Playback
---@param time_s number
function M.note(playback, time_s)
  if playback.fresh_s == 0 then return end
  local pause_s = math.max(0, time_s - (playback.dry_at_s or time_s))
  playback.first_s = playback.first_s or time_s
  playback.longest_pause_s = math.max(playback.longest_pause_s, pause_s)
  playback.paused_s = playback.paused_s + pause_s
  playback.dry_at_s, playback.fresh_s = (playback.dry_at_s or time_s) + pause_s + playback.fresh_s, 0
end

---A listener waits for the first sample, even if a transcript came before it.
---@param record Record
---@param playback Playback
---@param sent_s number
function M.write(record, playback, sent_s)
  record.ttft_ms = playback.first_s and to_ms(playback.first_s - sent_s)
  record.ttfa_ms = record.ttft_ms
  record.underrun_ms, record.underrun_total_ms = to_ms(playback.longest_pause_s), to_ms(playback.paused_s)
end

return M
