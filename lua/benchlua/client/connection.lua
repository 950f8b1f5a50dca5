-- How to reach a URL: its proxy, its addresses and the TLS files.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local libcurl = require("benchlua.native.libcurl")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local proxies = require("benchlua.util.proxy")
local secrets = require("benchlua.util.secrets")
local wire = require("benchlua.native.wire")

local connection = {}

-- Whatever the machine's hosts file says. A server often listens on only one of the two.
local LOCALHOST = { "127.0.0.1", "::1" }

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
    host = url.host,
    port = url.port,
    spread = fields.spread and url.host ~= "localhost" or false,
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

---Looks the host up once, so that no request waits for that.
---@param settings benchlua.Connection
---@param url Url
---@return string? why not
function connection.resolve(settings, url)
  if settings.addresses or settings.unix_socket or settings.proxy ~= "" then return nil end
  ---@type string[]?, string?
  local addresses, why = LOCALHOST, nil
  if url.host ~= "localhost" then
    addresses, why = wire.resolve(url.host)
  end
  if not addresses then return ("cannot find the host %s: %s"):format(url.host, why) end
  settings.addresses, settings.address_count = addresses, #addresses
end

---@param settings benchlua.Connection
---@return string[]? addresses if its host has several, which may be different servers
function connection.several_addresses(settings)
  local addresses = settings.addresses
  return addresses and addresses ~= LOCALHOST and #addresses > 1 and addresses or nil
end

---Says what a user would not expect of the way that the load takes.
---@param settings benchlua.Connection
local function explain(settings)
  local addresses = connection.several_addresses(settings)
  if addresses and not settings.spread then
    log.warn_once(
      "addresses " .. settings.host,
      "%s has %d addresses (%s), and all load goes to the first that accepts; target.spread = true uses them all",
      settings.host,
      #addresses,
      table.concat(addresses, ", ")
    )
  end
  if settings.http2 and not settings.tls and not libcurl.reuses_plain_http2() then
    log.warn_once(
      "plain http2",
      "libcurl 7.88 cannot reuse an HTTP/2 connection without TLS, so each request opens its own; "
        .. "use https:// or a newer libcurl to share connections"
    )
  end
end

---@param on Wire
---@param settings benchlua.Connection resolved
---@param url? Url if the route is for a target's load
---@param websocket? boolean
---@return integer route
function connection.route(on, settings, url, websocket)
  if url then explain(settings) end
  local direct = settings.addresses and not settings.http2
  settings.websocket = websocket or false
  settings.libcurl = not websocket and (not direct or os.getenv("BENCHLUA_LIBCURL") == "1")
  return on:route(settings) or errors.usage("a run can reach at most 256 targets and other servers")
end

return connection
