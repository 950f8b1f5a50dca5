-- A small picture of rectangles and capital letters, saved as a PNG with a palette.
local bit = require("bit")

local M = { WHITE = 0, INK = 1, GRID = 2, BLUE = 3, ORANGE = 4, GREEN = 5 }

local PALETTE = "\255\255\255\26\34\48\225\229\235\37\99\201\217\115\13\23\133\80"
local DOT = 2
-- Three dots by five: an octal digit for each row, from the top.
-- stylua: ignore
local GLYPHS = {
  ["0"] = "75557", ["1"] = "26227", ["2"] = "71747", ["3"] = "71717", ["4"] = "55711", ["5"] = "74717",
  ["6"] = "74757", ["7"] = "71122", ["8"] = "75757", ["9"] = "75717", ["+"] = "02720", A = "25755",
  B = "65656", E = "74647", H = "55755", K = "55655", M = "57755", N = "65555", O = "25552", P = "65644",
  Q = "25563", R = "65655", S = "34216", T = "72222", U = "55557", Y = "55222",
}

M.LETTER_WIDTH, M.LETTER_HEIGHT = 4 * DOT, 5 * DOT

---@class VllmCanvas
---@field width integer even
---@field height integer
---@field pixels integer[][] by row and column, from 0
local Canvas = {}
Canvas.__index = Canvas

---@param width integer even
---@param height integer
---@return VllmCanvas
function M.new(width, height)
  local pixels = {}
  for y = 0, height - 1 do
    pixels[y] = {}
  end
  return setmetatable({ width = width, height = height, pixels = pixels }, Canvas)
end

---@param left number
---@param top number
---@param width number
---@param height number
---@param colour integer
function Canvas:fill(left, top, width, height, colour)
  for y = math.max(math.floor(top), 0), math.min(math.ceil(top + height), self.height) - 1 do
    for x = math.floor(left), math.ceil(left + width) - 1 do
      self.pixels[y][x] = colour
    end
  end
end

---@param words string
---@param x number
---@param top number
---@param anchor number the share of the text that lies left of x
---@param colour? integer
function Canvas:write(words, x, top, anchor, colour)
  local left = math.floor(x - #words * M.LETTER_WIDTH * anchor)
  for letter in words:gmatch(".") do
    for row, digit in (GLYPHS[letter] or ""):gmatch("()(.)") do
      for place = 0, 2 do
        if bit.band(tonumber(digit, 10), bit.rshift(4, place)) ~= 0 then
          self:fill(left + place * DOT, math.floor(top) + (row - 1) * DOT, DOT, DOT, colour or M.INK)
        end
      end
    end
    left = left + M.LETTER_WIDTH
  end
end

---@param value integer
---@return string
local function big_endian(value)
  return string.char(
    bit.rshift(value, 24),
    bit.rshift(value, 16) % 256,
    bit.rshift(value, 8) % 256,
    value % 256
  )
end

---@param kind string
---@param body string
---@return string
local function chunk(kind, body)
  local checked, crc = kind .. body, -1
  for i = 1, #checked do
    crc = bit.bxor(crc, checked:byte(i))
    for _ = 1, 8 do
      crc = bit.bxor(bit.rshift(crc, 1), bit.band(-bit.band(crc, 1), 0xedb88320))
    end
  end
  return big_endian(#body) .. checked .. big_endian(bit.bnot(crc))
end

---@return string png four bits a pixel, each row an uncompressed zlib block
function Canvas:png()
  local blocks, size, sum, sum_of_sums = { "\120\1" }, 1 + self.width / 2, 1, 0
  for y = 0, self.height - 1 do
    local row, bytes = self.pixels[y], { 0 }
    for x = 0, self.width - 2, 2 do
      bytes[#bytes + 1] = (row[x] or M.WHITE) * 16 + (row[x + 1] or M.WHITE)
    end
    for _, byte in ipairs(bytes) do
      sum = (sum + byte) % 65521
      sum_of_sums = (sum_of_sums + sum) % 65521
    end
    local low, high = size % 256, bit.rshift(size, 8)
    blocks[#blocks + 1] =
      string.char(y == self.height - 1 and 1 or 0, low, high, 255 - low, 255 - high, unpack(bytes))
  end
  blocks[#blocks + 1] = big_endian(sum_of_sums * 65536 + sum)
  local header = chunk("IHDR", big_endian(self.width) .. big_endian(self.height) .. "\4\3\0\0\0")
  return "\137PNG\r\n\26\n"
    .. header
    .. chunk("PLTE", PALETTE)
    .. chunk("IDAT", table.concat(blocks))
    .. chunk("IEND", "")
end

return M
