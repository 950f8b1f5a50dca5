-- WebSocket messages as the wire takes them: each after a BlMessage.
local buffer = require("string.buffer")
local ffi = require("ffi")
require("benchlua.native.ffi").declare("wire/route")

---@class WireMessage
---@field bytes string
---@field binary boolean
---@field at_s number
---@field mark integer

---@type any
local head = ffi.new("BlMessage")
local HEAD_SIZE = ffi.sizeof("BlMessage") --[[@as integer]]

---@param messages WireMessage[] in order of time
---@return string
return function(messages)
  local size = #messages * HEAD_SIZE
  for i = 1, #messages do
    size = size + #messages[i].bytes
  end
  local packed = buffer.new(size)
  for i = 1, #messages do
    local message = messages[i]
    head.at_s, head.size, head.binary, head.mark = message.at_s, #message.bytes, message.binary, message.mark
    packed:putcdata(head, HEAD_SIZE):put(message.bytes)
  end
  local bytes = packed:tostring()
  packed:free()
  return bytes
end
