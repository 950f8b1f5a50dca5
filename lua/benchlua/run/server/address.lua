-- Where a server that we start listens, and whether what answers there is that server.
local connection = require("benchlua.client.connection")
local errors = require("benchlua.util.errors")
local fetch = require("benchlua.native.fetch")
local ports = require("benchlua.native.ports")
local process = require("benchlua.native.process")
local servers = require("benchlua.api.server")
local text = require("benchlua.util.text")
local replicas = require("benchlua.client.replicas")
local urls = require("benchlua.net.url")

local ASK_TIMEOUT_S = 2
-- These hold a container's port, and are no children of the command that started it.
local FORWARDERS = { "docker", "podman", "conmon", "rootless", "slirp", "pasta" }

---@class ServerAddress
---@field urls table<string, string> by target
---@field private base Url
---@field private connection benchlua.Connection
local Address = {}
Address.__index = Address

---@param path? string
---@param method? string
---@return integer? status nil if nothing answered
---@return boolean? busy the answer did not come in time
function Address:ask(path, method)
  local url = urls.join(self.base, path or "/health")
  local response, _, failure =
    fetch.request({ url = url, method = method, timeout = ASK_TIMEOUT_S, connection = self.connection })
  return response and response.status, failure == "timeout"
end

---@param keeper integer the process from which all of the server's descend
---@return string? stranger another program that listens there in the server's place
function Address:held_by_other(keeper)
  local host, stranger = self.base.host, nil
  local is_local = host == "localhost" or host == "::1" or host == "0.0.0.0" or host:find("^127%.")
  for _, id in ipairs(is_local and not self.connection.unix_socket and ports.listeners(self.base.port) or {}) do
    local about = process.about(id)
    local name = about and about.name or ""
    while about and about.parent ~= keeper do
      about = process.about(about.parent)
    end
    for _, pattern in ipairs(FORWARDERS) do
      if name:find(pattern) then return nil end
    end
    if about then return nil end
    stranger = ("%s (process %d)"):format(name, id)
  end
  return stranger
end

---@return string
function Address:origin()
  return self.connection.unix_socket or self.base.origin
end

local M = {}

---@param url string
---@param target bl.Target how to connect
---@return ServerAddress
function M.at(url, target)
  local base, why = urls.parse(url)
  if not base then return errors.usage("`%s` cannot be a server's URL: %s", url, why) end
  return setmetatable({ urls = {}, base = base, connection = connection.settings(base, target) }, Address)
end

---@param scenario Scenario
---@return integer? port what {port} stands for, if the command has it
function M.port_for(scenario)
  if not servers.names(assert(scenario.server)).port then return nil end
  return tonumber(scenario.params.port) or ports.free() or errors.usage("no port is free for {port}")
end

---A lone target is the server. Of several, it is those that have no URL, or {port} in it.
---@param scenario Scenario
---@param line string the command, with its values
---@param port? integer what {port} stands for
---@return ServerAddress
function M.of(scenario, line, port)
  local names, found, first = text.sorted_keys(scenario.targets), {}, nil
  local named_port = port or line:match(".*%s%-%-port[=%s]+['\"]?(%d+)")
  for _, name in ipairs(names) do
    local target = scenario.targets[name]
    local url = type(target.url) == "string" and tostring(target.url) or nil
    if url and port and url:find("{port}", 1, true) then
      found[name] = url:gsub("{port}", port)
    elseif port and scenario.overrides.url then
      errors.usage("the server's command has {port}, so its URL needs {port} too, or can be left out")
    elseif not target.url or port and #names == 1 then
      local usual = target.backend.port or 8000
      found[name] = (named_port and "http://127.0.0.1:" or "http://localhost:") .. (named_port or usual)
    end
    first = first or found[name] and name
  end
  local target = scenario.targets[first or names[1]]
  local address = M.at(replicas.urls(found[first] or tostring(target.url))[1], target)
  address.urls = found
  return address
end

return M
