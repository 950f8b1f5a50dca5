-- A baseline JPEG of 8 by 8 tiles in random colours. Flat tiles need no cosine transform, so it costs little
-- to make, while a server decodes and embeds it like any photograph of that size.
local bit = require("bit")
local ffi = require("ffi")
local hash = require("benchlua.native.hash")

local M = { MAX_SIDE = 16384 }

local band, bor, lshift, rshift = bit.band, bit.bor, bit.lshift, bit.rshift
local char = string.char

-- A tile's three values take at most 4 + 8 + 1 bits each, and each byte may need a stuffed zero.
local MAX_TILE_BYTES = 10

local WIDTH_IN_BITS = { [0] = 0 }
for value = 1, 255 do
  WIDTH_IN_BITS[value] = WIDTH_IN_BITS[rshift(value, 1)] + 1
end

---@param value integer
---@return string
local function two_bytes(value)
  return char(rshift(value, 8), band(value, 255))
end

---@param marker integer
---@param body string
---@return string
local function segment(marker, body)
  return char(0xFF, marker) .. two_bytes(#body + 2) .. body
end

---@param width integer
---@param height integer
---@param key number
---@return string
local function header(width, height, key)
  return table.concat({
    "\255\216",
    segment(0xE0, "JFIF\0\1\1\0\0\1\0\1\0\0"),
    -- A comment keeps the bytes unique where an image has too few tiles for that.
    segment(0xFE, ("%.0f"):format(key)),
    -- Quantised by 8, a tile's first coefficient is its value less 128.
    segment(0xDB, "\0" .. char(8):rep(64)),
    segment(0xC0, "\8" .. two_bytes(height) .. two_bytes(width) .. "\3\1\17\0\2\17\0\3\17\0"),
    -- Huffman tables: the width of a difference as itself in four bits, and "end of block" as one zero bit.
    segment(0xC4, "\0\0\0\0\9" .. char(0):rep(12) .. "\0\1\2\3\4\5\6\7\8"),
    segment(0xC4, "\16\1" .. char(0):rep(15) .. "\0"),
    segment(0xDA, "\3\1\0\2\0\3\0\0\63\0"),
  })
end

--- Marsaglia's xorshift on two words, which holds all 53 bits of a key.
---@param a integer
---@param b integer
---@return integer
---@return integer
local function step(a, b)
  local t = bit.bxor(a, lshift(a, 10))
  return b, bit.bxor(b, rshift(b, 10), t, rshift(t, 13))
end

---@param tiles integer
---@param key number
---@return string
local function coded_tiles(tiles, key)
  local out, size = ffi.new("uint8_t[?]", tiles * MAX_TILE_BYTES + 2), 0
  local a, b = bit.tobit(key % 2 ^ 32), bor(math.floor(key / 2 ^ 32), 0x40000000)
  for _ = 1, 16 do
    a, b = step(a, b)
  end
  local pending, pending_bits = 0, 0
  local function put(code, bits)
    pending, pending_bits = bor(lshift(pending, bits), code), pending_bits + bits
    while pending_bits >= 8 do
      pending_bits = pending_bits - 8
      local byte = band(rshift(pending, pending_bits), 255)
      -- The array starts as zeros, so a stuffed zero is only a step further.
      out[size], size = byte, size + (byte == 255 and 2 or 1)
    end
  end
  local previous = { [0] = 0, 0, 0 }
  for i = 0, tiles * 3 - 1 do
    a, b = step(a, b)
    local value, component = rshift(b, 25) - 64, i % 3
    local difference = value - previous[component]
    local bits = WIDTH_IN_BITS[math.abs(difference)]
    local amplitude = band(difference + bit.arshift(difference, 31), lshift(1, bits) - 1)
    put(lshift(bor(lshift(bits, bits), amplitude), 1), bits + 5)
    previous[component] = value
  end
  put(127, 7)
  return ffi.string(out, size)
end

---@param side any
local function check_side(side)
  if type(side) ~= "number" or side % 1 ~= 0 or side < 1 or side > M.MAX_SIDE then
    error(("an image's side is a whole number of pixels from 1 to %d, not %s"):format(M.MAX_SIDE, side), 0)
  end
end

---@param width integer
---@param height integer
---@param key number of 53 bits; equal keys give equal images
---@return string
function M.jpeg(width, height, key)
  check_side(width)
  check_side(height)
  local tiles = math.ceil(width / 8) * math.ceil(height / 8)
  return header(width, height, key) .. coded_tiles(tiles, key) .. "\255\217"
end

---@param width integer
---@param height integer
---@param key number
---@return string
function M.data_url(width, height, key)
  return "data:image/jpeg;base64," .. hash.base64(M.jpeg(width, height, key))
end

return M
