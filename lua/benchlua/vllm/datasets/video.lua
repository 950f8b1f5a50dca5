-- An MP4 file of JPEG frames (ISO/IEC 14496-12), which FFmpeg and so OpenCV decode.
local M = {}

local TICKS_PER_SECOND = 90000

---@param size integer bytes
---@param ... number
---@return string big_endian
local function numbers(size, ...)
  local bytes = {}
  for _, value in ipairs({ ... }) do
    for place = size - 1, 0, -1 do
      bytes[#bytes + 1] = string.char(math.floor(value / 256 ^ place) % 256)
    end
  end
  return table.concat(bytes)
end

---@param kind string
---@param ... string
---@return string
local function box(kind, ...)
  local body = table.concat({ ... })
  return numbers(4, #body + 8) .. kind .. body
end

---@param count integer
---@return string
local function zeros(count)
  return ("\0"):rep(count)
end

local IDENTITY = numbers(4, 0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000)
local FILE_TYPE = box("ftyp", "isom", zeros(4), "isommp41")

---@param frames string[]
---@param width integer
---@param height integer
---@param frame_ticks integer
---@return string
local function sample_table(frames, width, height, frame_ticks)
  local sizes = {}
  for i, frame in ipairs(frames) do
    sizes[i] = numbers(4, #frame)
  end
  local format = zeros(6) .. numbers(2, 1) .. zeros(16) .. numbers(2, width, height, 72, 0, 72, 0, 0, 0, 1)
  return box(
    "stbl",
    box("stsd", numbers(4, 0, 1), box("jpeg", format, zeros(32), numbers(2, 24, 0xffff))),
    box("stts", numbers(4, 0, 1, #frames, frame_ticks)),
    -- All frames form one chunk, which starts right after the header of `mdat`.
    box("stsc", numbers(4, 0, 1, 1, #frames, 1)),
    box("stsz", numbers(4, 0, 0, #frames), table.concat(sizes)),
    box("stco", numbers(4, 0, 1, #FILE_TYPE + 8))
  )
end

---@param frames string[] JPEG images
---@param width integer
---@param height integer
---@param frames_per_s number
---@return string
function M.mp4(frames, width, height, frames_per_s)
  local frame_ticks = math.floor(TICKS_PER_SECOND / frames_per_s + 0.5)
  local ticks = frame_ticks * #frames
  local clock = numbers(4, 0, 0, 0, TICKS_PER_SECOND, ticks)
  local media = box(
    "mdia",
    box("mdhd", clock, numbers(2, 0x55c4, 0)),
    box("hdlr", zeros(8), "vide", zeros(13)),
    box(
      "minf",
      box("vmhd", numbers(4, 1, 0, 0)),
      box("dinf", box("dref", numbers(4, 0, 1), box("url ", numbers(4, 1)))),
      sample_table(frames, width, height, frame_ticks)
    )
  )
  local track =
    box("tkhd", numbers(4, 3, 0, 0, 1, 0, ticks), zeros(16), IDENTITY, numbers(2, width, 0, height, 0))
  local movie = box("mvhd", clock, numbers(2, 1, 0, 0x100), zeros(10), IDENTITY, zeros(24), numbers(4, 2))
  return FILE_TYPE .. box("mdat", table.concat(frames)) .. box("moov", movie, box("trak", track, media))
end

return M
