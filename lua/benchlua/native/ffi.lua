-- Declares C functions to LuaJIT from the headers that declare them to C.
local assets = require("benchlua.native.assets")
local ffi = require("ffi")

ffi.cdef("void free(void *memory);") -- for what C hands over

local bridge = {}

---@type table<string, boolean>
local declared = {}

---@param ... string headers under src/, without ".h", each after those that it needs
---@return any C
function bridge.declare(...)
  for _, header in ipairs({ ... }) do
    if not declared[header] then
      ffi.cdef((assert(assets.read("ffi:" .. header), header)))
      declared[header] = true
    end
  end
  return ffi.C
end

return bridge
