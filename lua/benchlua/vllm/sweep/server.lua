-- The server of one setting of `bench sweep serve`. It starts when a run first needs it, and again if it has died.
local addresses = require("benchlua.run.server.address")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local instances = require("benchlua.run.server.instance")
local log = require("benchlua.util.log")
local servers = require("benchlua.api.server")
local shell = require("benchlua.util.shell")

local CACHE_ROUTES = { "/reset_prefix_cache", "/reset_mm_cache", "/reset_encoder_cache" }

---@class SweepServer
---@field url string
---@field words string[]
---@field private args table
---@field private instance? ServerInstance
local Server = {}
Server.__index = Server

---Raises if it does not become ready.
function Server:start()
  local instance = self.instance
  if instance and instance.failure and instance.startup_s then self:stop() end
  if not self.instance then
    -- Only in development mode does vLLM have the routes that reset its caches.
    local command =
      { words = self.words, env = { VLLM_SERVER_DEV_MODE = "1" }, line = shell.join(self.words) }
    self.instance = instances.start(command, addresses.at(self.url, {}))
    self.instance:wait(self.args.server_ready_timeout)
  end
  if self.instance.failure then error(instances.error_of(self.instance.failure), 0) end
end

---Keeps the log since the last run, and raises if the server has died.
---@param log_path string
---@param suspect boolean requests have failed
function Server:examine(log_path, suspect)
  local instance = self.instance
  if not instance then return end
  if not instance.failure then instance:examine(suspect) end
  instance.log:copy_to(log_path)
  if self.args.show_stdout then log.out(fs.read(log_path) or "") end
  if instance.failure then error(instances.error_of(instance.failure), 0) end
end

function Server:reset_caches()
  if self.args.after_bench_cmd then
    local status = os.execute(shell.join(self.args.after_bench_cmd))
    if status ~= 0 and status ~= true then errors.raise(errors.EXIT.probe, "--after-bench-cmd failed") end
    return
  end
  for i, route in ipairs(CACHE_ROUTES) do
    if self.instance.address:ask(route, "POST") ~= 200 and i == 1 then
      log.warn_once(
        "reset",
        "the server has no %s, so a run may hit the cache of the one before; see --after-bench-cmd",
        route
      )
    end
  end
end

function Server:stop()
  if self.instance then self.instance:close() end
  self.instance = nil
end

local M = {}

---@param words string[] its command
---@param args table those of `bench sweep serve`
---@return SweepServer
function M.new(words, args)
  servers.note_secrets(words)
  local line = shell.join(words)
  local host = line:match(".* %-%-host[= ]([%w.:_-]+)") or "localhost"
  local port = line:match(".* %-%-port[= ](%d+)") or line:match(".* %-p (%d+)%f[ %z]") or "8000"
  host = (host == "0.0.0.0" or host == "::") and "localhost" or host:find(":") and "[" .. host .. "]" or host
  return setmetatable({ words = words, args = args, url = ("http://%s:%s"):format(host, port) }, Server)
end

return M
