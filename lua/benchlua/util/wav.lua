-- The header of a WAV file.
local wav = {}

---@class WavHeader
---@field size integer bytes before the first sample
---@field data_size integer bytes of samples, as it claims; a writer to a pipe can only put 0 or a huge number
---@field rate integer samples a second
---@field channels integer
---@field bits integer in one channel's sample
---@field block integer bytes in one sample of all channels
---@field bytes_per_s integer 0 if the header has no format

---@param data string
---@param at integer
---@param size integer
---@return integer
local function little_endian(data, at, size)
  local value = 0
  for i = at + size - 1, at, -1 do
    value = value * 256 + (data:byte(i) or 0)
  end
  return value
end

---@param data string the start of a file
---@return WavHeader? header nil if `data` ends before the samples begin
function wav.header(data)
  local at, header = 13, { rate = 0, channels = 0, bits = 0, block = 0, bytes_per_s = 0 }
  while at + 7 <= #data do
    local name, size = data:sub(at, at + 3), little_endian(data, at + 4, 4)
    if name == "data" then
      header.size, header.data_size = at + 7, size
      return header
    elseif name == "fmt " then
      header.channels, header.rate = little_endian(data, at + 10, 2), little_endian(data, at + 12, 4)
      header.block, header.bits = little_endian(data, at + 20, 2), little_endian(data, at + 22, 2)
      -- Players go by the sample rate. Only an encoding with several samples in a block needs the byte rate.
      local plain = header.bits >= 8 and header.block * 8 == header.bits * header.channels
      header.bytes_per_s = plain and header.rate * header.block or little_endian(data, at + 16, 4)
    end
    at = at + 8 + size + size % 2
  end
end

---@param data string a whole file
---@return number?
function wav.seconds(data)
  local header = data:find("^RIFF....WAVE") and wav.header(data)
  if not header or header.bytes_per_s == 0 then return nil end
  local present = #data - header.size
  return (header.data_size > 0 and math.min(header.data_size, present) or present) / header.bytes_per_s
end

return wav
