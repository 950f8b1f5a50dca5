-- The listener behind --metrics-listen.
local C = require("benchlua.native.ffi").declare("expose/expose")
local ffi = require("ffi")

---@class native.Listener
---@field port integer
---@field private handle ffi.cdata*
local Listener = {}
Listener.__index = Listener

---Sets the page that answers GET /metrics.
---@param page string
function Listener:publish(page)
  C.bl_expose_publish(self.handle, page, #page)
end

local expose = {}

---Listens until the listener is collected or the process ends.
---@param host string
---@param port integer 0 picks a free one
---@return native.Listener? listener
---@return string? why
function expose.open(host, port)
  local why = ffi.new("const char *[1]")
  local handle = C.bl_expose_open(host, tostring(port), why)
  if handle == nil then return nil, ffi.string(why[0]) end
  local listener = { handle = ffi.gc(handle, C.bl_expose_close), port = C.bl_expose_port(handle) }
  return setmetatable(listener, Listener), nil
end

return expose
