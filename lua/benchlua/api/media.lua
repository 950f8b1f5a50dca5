-- bl.media: images, audio and video from files, as parts of a chat message or of a form.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hash = require("benchlua.native.hash")
local installed = require("benchlua.api.installed")
local paths = require("benchlua.util.paths")
local wav = require("benchlua.util.wav")

local M = {}

local MAX_FILE_BYTES = 256 * 1024 * 1024

-- Types go by content, not by name, so a row of a dataset cannot have any other file sent to a server.
local TYPES = {
  { "^\255\216\255", "image/jpeg" },
  { "^\137PNG\r\n", "image/png" },
  { "^GIF8[79]a", "image/gif" },
  { "^RIFF....WEBP", "image/webp" },
  { "^BM....%z%z%z%z", "image/bmp" },
  { "^II%*%z", "image/tiff" },
  { "^MM%z%*", "image/tiff" },
  { "^....ftypavif", "image/avif" },
  { "^....ftyphei[cx]", "image/heic" },
  { "^RIFF....WAVE", "audio/wav", "wav" },
  { "^fLaC", "audio/flac", "flac" },
  { "^OggS", "audio/ogg", "ogg" },
  { "^ID3[\2-\4]", "audio/mpeg", "mp3" },
  { "^\255[\226\227\242\243\250\251]", "audio/mpeg", "mp3" },
  { "^....ftypM4A", "audio/mp4", "m4a" },
  { "^....ftypqt", "video/quicktime" },
  { "^....ftyp", "video/mp4" },
  { "^\26\69\223\163", "video/webm" },
}

---@class MediaFile
---@field filename string
---@field type string such as "audio/wav"
---@field data string
---@field format? string of audio: "wav", "mp3", ...
---@field seconds? number of WAV and FLAC audio

---@param data string
---@return number?
local function flac_seconds(data)
  local r1, r2, r3, s1, s2, s3, s4, s5 = data:byte(19, 26)
  if not s5 then return nil end
  local rate = r1 * 2 ^ 12 + r2 * 2 ^ 4 + math.floor(r3 / 16)
  local samples = s1 % 16 * 2 ^ 32 + s2 * 2 ^ 24 + s3 * 2 ^ 16 + s4 * 2 ^ 8 + s5
  return rate > 0 and samples > 0 and samples / rate or nil
end

---@param data string a whole file
---@return number? seconds of WAV and FLAC audio
function M.seconds(data)
  return wav.seconds(data) or data:find("^fLaC") and flac_seconds(data) or nil
end

--- Looks only at a file's first bytes.
---@param path string
---@param kind? "image"|"audio"|"video" refuse any other
---@return string? media_type
---@return string? format_or_why
function M.identify(path, kind)
  local status = fs.stat(path)
  local file = status and status.kind == "file" and io.open(path, "rb")
  if not status or not file then return nil, "no such file, or it cannot be read" end
  local head = file:read(16) or ""
  file:close()
  if status.size > MAX_FILE_BYTES then return nil, "over the limit of 256 MiB for a media file" end
  for _, entry in ipairs(TYPES) do
    local pattern, media_type, format = entry[1], entry[2], entry[3]
    if head:find(pattern) then
      if kind and media_type:match("^%a+") ~= kind then
        return nil, ("is %s, not %s"):format(media_type, kind)
      end
      return media_type, format
    end
  end
  return nil, "not an image, audio or video file of a known type, such as JPEG, PNG, WAV, MP3 or MP4"
end

--- A file as the `audio` of a transcription request, or as a part of a form.
---@param path string relative to the scenario's folder
---@param kind? "image"|"audio"|"video" refuse any other
---@return MediaFile
function M.file(path, kind)
  if type(path) ~= "string" then errors.misuse("bl.media takes the path of a file, not a %s", type(path)) end
  path = installed.resolve(path)
  local media_type, format = M.identify(path, kind)
  if not media_type then errors.misuse("%s: %s", path, format) end
  local data, why = fs.read(path)
  if not data then errors.misuse("%s: %s", path, why) end
  ---@cast data -nil
  return {
    filename = paths.basename(path),
    type = media_type,
    data = data,
    format = format,
    seconds = M.seconds(data),
  }
end

---@param source any
---@return boolean
function M.is_url(source)
  return type(source) == "string" and (source:find("^https?://") or source:find("^data:")) ~= nil
end

--- A file as a data URL. A URL passes as it is.
---@param source string
---@param kind? "image"|"audio"|"video"
---@return string
function M.url(source, kind)
  if M.is_url(source) then return source end
  local file = M.file(source, kind)
  return "data:" .. file.type .. ";base64," .. hash.base64(file.data)
end

---@param source string a path, a URL, or what `ctx:image` gives
---@return table part
function M.image(source)
  return { type = "image_url", image_url = { url = M.url(source, "image") } }
end

---@param source string a path or a URL
---@return table part
function M.video(source)
  return { type = "video_url", video_url = { url = M.url(source, "video") } }
end

---@param path string
---@return table part
function M.audio(path)
  local file = M.file(path, "audio")
  return { type = "input_audio", input_audio = { data = hash.base64(file.data), format = file.format } }
end

M.pcm = require("benchlua.api.pcm")

return M
