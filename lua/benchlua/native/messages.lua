-- WebSocket messages as the wire takes them: each after a BlMessage.
local buffer = require("string.buffer")
local ffi = require("ffi")
require("benchlua.native.ffi").declare("wire/route")

---@class WireMessage
---@field bytes string
---@field binary boolean
---@field at_s number
---@field mark integer

---@type any, any
local head, packed = ffi.new("BlMessage"), buffer.new()
local HEAD_SIZE = ffi.sizeof("BlMessage")

---@param messages WireMessage[] in order of time
---@return string
return function(messages)
  packed:reset()
  for i = 1, #messages do
    local message = messages[i]
    head.at_s, head.size, head.binary, head.mark = message.at_s, #message.bytes, message.binary, message.mark
    packed:putcdata(head, HEAD_SIZE):put(message.bytes)
  end
  return packed:tostring()
end
