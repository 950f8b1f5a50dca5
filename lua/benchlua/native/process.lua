-- Child processes that run benchlua itself. They end when this process does.
local ffi = require("ffi")
local fs = require("benchlua.native.fs")
local system = require("benchlua.native.system")
local C = require("benchlua.native.ffi").declare("base/process")

local SIGNALS = { INT = 2, KILL = 9, TERM = 15 }
local STDERR, CHUNK_BYTES = 2, 65536

local chunk = ffi.new("char[?]", CHUNK_BYTES)

---@param channel integer
---@param wait boolean for its end
---@return string
local function receive(channel, wait)
  local parts = {}
  repeat
    local size = C.bl_process_receive(channel, chunk, CHUNK_BYTES, wait)
    parts[#parts + 1] = ffi.string(chunk, size)
  until size == 0
  return table.concat(parts)
end

---@class benchlua.Process
---@field id integer
---@field first_line? string
---@field private code? integer
---@field package channel? integer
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

---Ends it and waits: by SIGTERM, or by SIGKILL if that takes too long.
---@param grace_s number
function Process:stop(grace_s)
  local deadline = system.now() + grace_s
  self:signal("TERM")
  while not self:status() and system.now() < deadline do
    system.sleep(0.001)
  end
  self:signal("KILL")
  self:status(true)
end

---@return string what a child with orders has written to its standard error since the last call
function Process:read()
  return self.channel and receive(self.channel, false) or ""
end

function Process:close()
  if self.channel then C.bl_process_close(self.channel) end
  self.channel = nil
end

local process = {}

---@return string orders that the parent gave this process
function process.read_orders()
  return receive(STDERR, true)
end

---@param arguments string[] after the program's name
---@param options? { first_line?: boolean, orders?: string } wait for its first line of output, and drop the
---rest; hand it `orders` in private, and take its standard error
---@return benchlua.Process?
---@return string? why
function process.start(arguments, options)
  local argv = ffi.new("const char *[?]", #arguments + 2, { "benchlua", unpack(arguments) })
  argv[#arguments + 1] = nil
  local output = options and options.first_line and ffi.new("int[1]") or nil
  local orders = options and options.orders
  local channel = orders and ffi.new("int[1]") or nil
  local id = C.bl_process_start(argv, output, channel)
  if id < 0 then return nil, system.error_text() end
  local child = setmetatable({ id = id, channel = channel and channel[0] }, Process)
  if orders then C.bl_process_send(child.channel, orders, #orders) end
  if output then
    local line = ffi.new("char[1024]")
    child.first_line = ffi.string(line, C.bl_process_first_line(output[0], line, 1024))
  end
  return child
end

---Starts any program, under a keeper that ends all of its processes when it is stopped; see src/base/keeper.h.
---@param words string[]
---@param env table<string, string> added to ours
---@param log_path string a file that gets its output, and then loses its name
---@return benchlua.Process? keeper
---@return string? why
function process.start_server(words, env, log_path)
  local orders = log_path .. "\0"
  for name, value in pairs(env) do
    orders = orders .. name .. "=" .. value .. "\0"
  end
  return process.start({ "--keep", unpack(words) }, { orders = orders })
end

---@param id integer any process
---@return { name: string, parent: integer }? nil once it has ended
function process.about(id)
  local name, state, parent = (fs.read(("/proc/%d/stat"):format(id)) or ""):match("%((.*)%) (%S) (%d+)")
  return name and state ~= "Z" and { name = name, parent = tonumber(parent) } or nil
end

return process
