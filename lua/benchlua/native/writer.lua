-- Appends to a new file without ever waiting for the disk.
local system = require("benchlua.native.system")
local C = require("benchlua.native.ffi").declare("store/writer")

local ENOBUFS = 105

---@class Writer
---@field path string
---@field private handle ffi.cdata*
local Writer = {}
Writer.__index = Writer

---@param code integer
---@return string? why
local function failure(code)
  if code == 0 then return nil end
  return code == ENOBUFS and "the disk fell 64 MiB behind" or system.error_text(code)
end

---Takes the buffer's content, and empties it.
---@param buffer string.buffer
---@return string? why a write has failed
function Writer:append(buffer)
  local code = C.bl_writer_append(self.handle, buffer:ref())
  buffer:reset()
  return failure(code)
end

---@return string? why a write has failed
function Writer:close()
  return failure(C.bl_writer_close(self.handle))
end

local M = {}

---@param path string must not exist
---@param private? boolean only its owner may read it
---@return Writer?
---@return string? why
function M.open(path, private)
  local handle = C.bl_writer_open(path, private or false)
  if handle == nil then return nil, system.error_text() end
  return setmetatable({ handle = handle, path = path }, Writer), nil
end

return M
