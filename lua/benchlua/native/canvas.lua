-- A small picture of rectangles and text, saved as a PNG.
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("store/canvas")

local M = { INK = 0x1a2230, GRID = 0xe1e5eb, BLUE = 0x2563c9, ORANGE = 0xd9730d, GREEN = 0x178550 }

M.LETTER_HEIGHT = 8

---@class Canvas
---@field private pixels ffi.cdata* keeps alive what `handle` points to
---@field private handle ffi.cdata*
local Canvas = {}
Canvas.__index = Canvas

---@param width integer
---@param height integer
---@return Canvas white
function M.new(width, height)
  local pixels = ffi.new("unsigned char[?]", 3 * width * height, 255)
  return setmetatable({ pixels = pixels, handle = ffi.new("BlCanvas", width, height, pixels) }, Canvas)
end

---@type fun(self: Canvas, left: number, top: number, width: number, height: number, colour: integer)
function Canvas:fill(left, top, width, height, colour)
  C.bl_canvas_fill(self.handle, left, top, width, height, colour)
end

---`anchor` is the share of the text that lies left of `x`.
---@type fun(self: Canvas, words: string, x: number, top: number, anchor: number)
function Canvas:write(words, x, top, anchor)
  C.bl_canvas_write(self.handle, words, x, top, anchor, M.INK)
end

---@return string
function Canvas:png()
  local size = ffi.new("int[1]")
  return ffi.string(ffi.gc(C.bl_canvas_png(self.handle, size), C.free), size[0])
end

return M
