-- bl.media.pcm: a WAV file as the bare samples that a streaming protocol takes.
local errors = require("benchlua.util.errors")
local wav = require("benchlua.util.wav")

local floor, char = math.floor, string.char

local CONVERT = "convert it with: ffmpeg -i FILE -ac 1 -c:a pcm_s16le OUT.wav"

---A load sends the same few files many times.
---@type table<table, { data: string, rate: integer, samples: string }>
local converted = setmetatable({}, { __mode = "k" })

---@param bytes string
---@param at integer
---@return integer
local function sample_at(bytes, at)
  local low, high = bytes:byte(at, at + 1)
  return high and low + 256 * (high < 128 and high or high - 256) or 0
end

---Interpolates linearly: enough for speech that is sent as load, and to be understood.
---@param bytes string
---@param stride integer from one sample of the first channel to the next
---@param step number samples read for each one written
---@return string
local function resample(bytes, stride, step)
  local pieces = {}
  for i = 0, floor(#bytes / stride / step) - 1 do
    local before = floor(i * step)
    local first, second = sample_at(bytes, before * stride + 1), sample_at(bytes, (before + 1) * stride + 1)
    local value = floor(first + (second - first) * (i * step - before) + 0.5) % 65536
    pieces[i + 1] = char(value % 256, floor(value / 256))
  end
  return table.concat(pieces)
end

---@param audio { data: string, filename: string? }|string a WAV file of 16-bit samples
---@param rate integer
---@return string samples 16-bit, little-endian and mono, at that rate
return function(audio, rate)
  audio = type(audio) == "string" and { data = audio } or audio
  if type(audio) ~= "table" or type(audio.data) ~= "string" then
    errors.misuse('speech is given as { audio = bl.media.file("a.wav") }')
  end
  local known = converted[audio]
  if known and known.data == audio.data and known.rate == rate then return known.samples end
  local seconds, header = wav.seconds(audio.data), wav.header(audio.data)
  if not (seconds and header and header.bits == 16 and header.block == 2 * header.channels) then
    errors.misuse("%s is not a WAV file of 16-bit samples; %s", audio.filename or "the audio", CONVERT)
  end
  ---@cast header -nil
  ---@cast seconds -nil
  local samples = audio.data:sub(header.size + 1, header.size + floor(seconds * header.bytes_per_s + 0.5))
  if header.channels > 1 or header.rate ~= rate or #samples % 2 == 1 then
    samples = resample(samples, header.block, header.rate / rate)
  end
  if samples == "" then errors.misuse("%s holds no sound", audio.filename or "the audio") end
  converted[audio] = { data = audio.data, rate = rate, samples = samples }
  return samples
end
