-- This machine's TCP ports.
local ffi = require("ffi")
local fs = require("benchlua.native.fs")
local C = require("benchlua.native.ffi").declare("base/ports")

local LINK_BYTES = 64

local ports = {}

---@return integer? port one that nothing uses now
function ports.free()
  local port = C.bl_free_port()
  return port > 0 and port or nil
end

---@param port integer
---@return table<string, boolean> sockets as /proc/ID/fd names them
local function listening_sockets(port)
  local sockets = {}
  local listed = (fs.read("/proc/net/tcp") or "") .. (fs.read("/proc/net/tcp6") or "")
  for inode in listed:gmatch((":%04X %%S+ 0A"):format(port) .. (" +%S+"):rep(5) .. " +(%d+)") do
    sockets[("socket:[%s]"):format(inode)] = true
  end
  return sockets
end

---@param port integer
---@return integer[] ids of the processes that listen on it, as far as this user may see them
function ports.listeners(port)
  local sockets, ids, link = listening_sockets(port), {}, ffi.new("char[?]", LINK_BYTES)
  for _, id in ipairs(fs.list("/proc") or {}) do
    for _, descriptor in ipairs(tonumber(id) and fs.list(("/proc/%s/fd"):format(id)) or {}) do
      local size = C.bl_read_link(("/proc/%s/fd/%s"):format(id, descriptor), link, LINK_BYTES)
      if size > 0 and sockets[ffi.string(link, size)] then ids[#ids + 1] = tonumber(id) end
    end
  end
  return ids
end

return ports
