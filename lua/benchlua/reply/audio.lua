-- Finds the samples in a stream of audio bytes, cut anywhere: WAV, or bare 16-bit PCM. This is `out:audio`.
local headers = require("benchlua.util.headers")
local log = require("benchlua.util.log")
local wav = require("benchlua.util.wav")

-- What OpenAI means by `pcm`.
local USUAL_RATE = 24000
local MAX_HEADER_BYTES = 65536
-- A header that claims more has a placeholder for its length.
local MAX_CLAIMED_S = 600

-- What the first four bytes of a file, or those after a WAV file's samples, announce.
-- stylua: ignore
local SIGNS = {
  RIFF = "wav", OggS = "ogg", fLaC = "flac", ["ID3\2"] = "mp3", ["ID3\3"] = "mp3", ["ID3\4"] = "mp3",
  ["\26\69\223\163"] = "webm",
}
local TRAILERS = { LIST = true, ["id3 "] = true, ["ID3 "] = true, ["cue "] = true, PEAK = true }

---@class AudioStream
---@field held? string bytes that may be the start of a header; nil while samples flow
---@field header? WavHeader
---@field bytes_per_s integer
---@field block integer
---@field left number bytes of samples that the header still promises
---@field part integer bytes of a sample that is not whole yet
---@field ended? boolean what follows is not sound
---@field first_byte? integer of bare samples
---@field rate integer assumed for bare samples
---@field compressed? string the format that was asked for, if it is neither wav nor pcm
---@field untimed? string why its samples cannot be timed

local M = {}

---@param out Out
---@param stream AudioStream
---@param format string
local function give_up(out, stream, format)
  stream.untimed = ("their sound is %s, which benchlua does not decode. Ask for wav or pcm"):format(format)
  stream.held = nil
  out:tick()
end

---@param held string under four bytes
---@return boolean
local function may_be_sign(held)
  for sign in pairs(SIGNS) do
    if sign:sub(1, #held) == held then return true end
  end
  return false
end

---Some servers send a whole file for each sentence, and some a header that counts only the first.
---@param out Out
---@param stream AudioStream
---@param bytes string
---@return string rest that follows the header, if there was one; "" while more is needed
local function read_start(out, stream, bytes)
  local held = stream.held .. bytes
  local sign = held:sub(1, 4)
  stream.held = held
  if #held < 4 and (stream.header or may_be_sign(held)) then return "" end
  if stream.header and TRAILERS[sign] then
    stream.ended = true
  elseif SIGNS[sign] == "wav" then
    local header = wav.header(held)
    if header and header.bytes_per_s > 0 then
      local claimed = header.data_size > 0 and header.data_size <= MAX_CLAIMED_S * header.bytes_per_s
      stream.header, stream.held, stream.left = header, nil, claimed and header.data_size or math.huge
      stream.bytes_per_s, stream.block, stream.part = header.bytes_per_s, math.max(header.block, 1), 0
      return held:sub(header.size + 1)
    elseif header or #held > MAX_HEADER_BYTES then
      out.error = out.error or { kind = "malformed", message = "the reply's WAV header is damaged" }
    end
  elseif SIGNS[sign] then
    give_up(out, stream, SIGNS[sign])
  else
    stream.held, stream.left, stream.first_byte = nil, math.huge, held:byte()
    return held
  end
  return ""
end

---@param out Out
---@param layout bl.AudioLayout
---@return AudioStream
local function open(out, layout)
  local rate, block, format = layout.sample_rate or USUAL_RATE, 2 * (layout.channels or 1), layout.format
  local stream = { held = "", rate = rate, block = block, bytes_per_s = rate * block, left = 0, part = 0 }
  out.audio_stream, out.audio_layout = stream, layout
  stream.compressed = format ~= "pcm" and format ~= "wav" and format or nil
  return stream
end

---@param out Out
---@param bytes string?
---@param layout bl.AudioLayout?
function M.add(out, bytes, layout)
  local stream, rest = out.audio_stream or open(out, layout or {}), bytes or ""
  if not stream.held and stream.header and rest:find("^RIFF....WAVE") then stream.held = "" end
  while rest ~= "" and not stream.ended do
    if stream.untimed then
      return out:tick()
    elseif stream.held then
      rest = read_start(out, stream, rest)
    elseif stream.compressed and not stream.header then
      give_up(out, stream, stream.compressed)
    else
      local size = math.min(#rest, stream.left)
      local part = (stream.part + size) % stream.block
      out:sound((stream.part + size - part) / stream.bytes_per_s)
      stream.part, stream.left, rest = part, stream.left - size, rest:sub(size + 1)
      if stream.left == 0 then stream.held = "" end
    end
  end
end

---Any bytes can pass for bare samples, so the response's headers are asked whether they are.
---@param out Out
---@param stream AudioStream
---@param fields table<string, string>
local function judge_bare(out, stream, fields)
  local content_type, layout = (fields["content-type"] or ""):lower(), out.audio_layout --[[@as table]]
  local rate = tonumber(content_type:match("rate=(%d+)") or fields["x-sample-rate"] or "")
  local is_text = content_type:find("json") or content_type:find("html") or content_type:find("event%-stream")
  local compressed = content_type:match("^audio/(mpeg)") or content_type:match("^audio/(aac)")
  if is_text and out.framing == "raw" then
    out.error =
      { kind = "malformed", message = "the reply is not sound, but " .. content_type:match("^[%w/+.-]*") }
  elseif compressed and stream.first_byte == 255 or content_type:find("^audio/mp4") then
    give_up(out, stream, compressed or "mp4")
  elseif rate and rate ~= stream.rate then
    stream.untimed = ("the server gives their sample rate as %d, not %d. Set target.options.sample_rate"):format(
      rate,
      stream.rate
    )
  elseif not (rate or layout.sample_rate) then
    log.note_once(
      "sound without a header is taken for 24,000 Hz; if it is not, set target.options.sample_rate"
    )
  end
end

---Call it when a response with audio has ended.
---@param out Out
---@param head string the response's
---@param clean_end boolean
function M.close(out, head, clean_end)
  local stream = out.audio_stream --[[@as AudioStream]]
  if clean_end and not (out.error or stream.untimed) then
    if not stream.header then
      judge_bare(out, stream, headers.parse(head))
    elseif stream.left >= stream.block and stream.left < math.huge then
      local words = "the sound ended %.3f s before the end that its WAV header gives"
      out.error =
        { kind = "truncated", code = "cut_short", message = words:format(stream.left / stream.bytes_per_s) }
    end
  end
  if not stream.untimed then return end
  out.playback = nil
  if out.quantities then out.quantities.audio_s = nil end
end

return M
