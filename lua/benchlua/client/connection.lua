-- How to reach a URL: its proxy, its addresses and the TLS files.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")
local proxies = require("benchlua.util.proxy")
local secrets = require("benchlua.util.secrets")
local wire = require("benchlua.native.wire")

local connection = {}

---@param fields benchlua.Target
---@param name string
---@return string?
local function existing_file(fields, name)
  local path = fields[name] and paths.resolve(fields[name])
  if path and not fs.stat(path) then errors.usage("the target's `%s`: there is no file %s", name, path) end
  return path
end

---@param url Url
---@param fields benchlua.Target
---@return benchlua.Connection
function connection.settings(url, fields)
  local proxy = type(fields.proxy) == "string" and fields.proxy
    or fields.proxy ~= false and not fields.unix_socket and proxies.for_url(url)
    or ""
  secrets.add_url(proxy)
  return {
    proxy = proxy,
    unix_socket = fields.unix_socket and paths.resolve(fields.unix_socket),
    cacert = existing_file(fields, "cacert"),
    cert = existing_file(fields, "cert"),
    key = existing_file(fields, "key"),
    insecure = fields.insecure or false,
    http2 = fields.http2 or false,
    tls = url.scheme == "https",
  }
end

---Looks the host up once, since libcurl would start a thread for each request that finds no address.
---@param settings benchlua.Connection
---@param url Url
---@return string? why not
function connection.resolve(settings, url)
  local literal = url.host:find(":") or url.host:find("^[%d.]+$") or url.host == "localhost"
  if literal or settings.resolve or settings.unix_socket or settings.proxy ~= "" then return nil end
  local addresses, why = wire.resolve(url.host)
  if not addresses then return ("cannot find the host %s: %s"):format(url.host, why) end
  settings.resolve = ("%s:%d:%s"):format(url.host, url.port, addresses)
end

---Where the wire can do without libcurl. Choosing among a name's addresses is left to libcurl.
---@param settings benchlua.Connection
---@param url Url
---@return string?
local function plain_addresses(settings, url)
  local needs_curl = settings.tls or settings.http2 or settings.unix_socket or settings.proxy ~= ""
  if needs_curl or os.getenv("BENCHLUA_LIBCURL") == "1" then return nil end
  local found = settings.resolve and settings.resolve:match("^[^:]*:%d+:(.*)$") or url.host
  if found:find(",") then return nil end
  return url.port .. " " .. (found == "localhost" and "127.0.0.1 ::1" or found:gsub("[%[%]]", ""))
end

---@param on Wire
---@param settings benchlua.Connection
---@param url? Url for a target's load, which goes nowhere else
---@return integer route
function connection.route(on, settings, url)
  settings.plain = url and plain_addresses(settings, url)
  return on:route(settings) or errors.usage("a run can reach at most 256 targets and other servers")
end

return connection
