-- Child processes that run benchlua itself. They end when this process does.
local ffi = require("ffi")
local system = require("benchlua.native.system")
local C = require("benchlua.native.ffi").declare("base/process")

local SIGNALS = { INT = 2, KILL = 9, TERM = 15 }

---@class benchlua.Process
---@field id integer
---@field first_line? string
---@field private code? integer
local Process = {}
Process.__index = Process

---@param wait? boolean
---@return integer? code its exit code, or 128 + the signal that ended it; nil while it runs
function Process:status(wait)
  if not self.code then
    local code = C.bl_process_status(self.id, wait or false)
    self.code = code >= 0 and code or nil
  end
  return self.code
end

---@param name "INT"|"TERM"|"KILL"
function Process:signal(name)
  if not self.code then C.bl_process_signal(self.id, SIGNALS[name]) end
end

local process = {}

---@param arguments string[] after the program's name
---@param options? { first_line?: boolean } wait for its first line of output, and drop the rest
---@return benchlua.Process?
---@return string? why
function process.start(arguments, options)
  local argv = ffi.new("const char *[?]", #arguments + 2, { "benchlua", unpack(arguments) })
  argv[#arguments + 1] = nil
  local output = options and options.first_line and ffi.new("int[1]") or nil
  local id = C.bl_process_start(argv, output)
  if id < 0 then return nil, system.error_text() end
  local child = setmetatable({ id = id }, Process)
  if output then
    local line = ffi.new("char[1024]")
    child.first_line = ffi.string(line, C.bl_process_first_line(output[0], line, 1024))
  end
  return child
end

return process
