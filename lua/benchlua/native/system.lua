-- The process and the machine.
local errors = require("benchlua.util.errors")
local ffi = require("ffi")
local libcurl = require("benchlua.native.libcurl")
local C = require("benchlua.native.ffi").declare("base/system", "base/signals")

local system = {}

system.version = ffi.string(C.bl_version())

---@return number seconds on the monotonic clock
function system.now()
  return C.bl_now()
end

---@return number
function system.unix_time()
  return C.bl_unix_time()
end

---Blocks the whole script, and returns early on Ctrl-C.
---@param seconds number
function system.sleep(seconds)
  C.bl_sleep(seconds)
end

---@return boolean
function system.interrupted()
  return C.bl_interrupted() > 0
end

function system.raise_if_interrupted()
  if system.interrupted() then errors.raise(errors.EXIT.interrupted, "interrupted") end
end

---Until the matching `false`, Ctrl-C sets `interrupted()` rather than end the process.
---@param defer boolean
function system.defer_interrupts(defer)
  C.bl_defer_interrupts(defer)
end

---@param descriptor integer
---@return integer? columns nil if it is no terminal
---@return integer? rows
function system.terminal(descriptor)
  local size = ffi.new("int[2]")
  if C.bl_terminal_size(descriptor, size) then return size[0], size[1] end
end

---@param descriptor integer
---@return boolean writable false if a write would have to wait
function system.writable(descriptor)
  return C.bl_writable(descriptor)
end

---@return { cpu_s: number, rss_mb: number, peak_rss_mb: number }
function system.usage()
  local usage = ffi.new("BlUsage") --[[@as any]]
  C.bl_usage(usage)
  return { cpu_s = usage.cpu_s, rss_mb = usage.rss_mb, peak_rss_mb = usage.peak_rss_mb }
end

---@return { name: string, kernel: string, machine: string, cores: integer }
function system.host()
  local host = ffi.new("BlHost") --[[@as any]]
  C.bl_host(host)
  return {
    name = ffi.string(host.name),
    kernel = ffi.string(host.kernel),
    machine = ffi.string(host.machine),
    cores = host.cores,
  }
end

---@return { benchlua: string, libcurl: string, luajit: string }
function system.versions()
  return { benchlua = system.version, libcurl = libcurl.version(), luajit = jit.version }
end

---Raises the limit on open files as far as is allowed.
---@return integer limit
function system.descriptor_limit()
  return C.bl_descriptor_limit()
end

---@return integer key 53 unpredictable bits
function system.random_key()
  return C.bl_random_key()
end

---@param number? integer default: that of the last C call
---@return string
function system.error_text(number)
  return ffi.string(C.bl_error_text(number or ffi.errno()))
end

return system
