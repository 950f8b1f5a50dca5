-- A server's base URL, and the URLs of its routes.
local split = require("benchlua.native.url")
local unescape = require("benchlua.util.text").unescape_url

local url = {}

local DEFAULT_PORTS = { http = 80, https = 443 }
-- A WebSocket starts as HTTP, and its server's other routes are plain HTTP.
local UNDER_WEBSOCKET = { ws = "http", wss = "https" }
-- People paste the whole endpoint as often as its base.
local ENDPOINTS =
  { "/chat/completions", "/completions", "/responses", "/embeddings", "/messages", "/realtime" }

---@class Url
---@field scheme "http"|"https"
---@field websocket? boolean it was written with ws or wss
---@field user? string "name:password", decoded
---@field host string without brackets
---@field port integer
---@field origin string scheme, host and port, as written
---@field path string
---@field query? string

---@param text string without a scheme, it is HTTP
---@return Url?
---@return string? why
function url.parse(text)
  if text:find("[%c ]") then return nil, "it holds a space or a line break" end
  local whole = (text:find("^%a[%w+.-]*://") and "" or "http://") .. text:gsub("#.*", "")
  local parts = split(whole)
  local written = parts and parts.scheme:lower() or "http"
  local scheme = UNDER_WEBSOCKET[written] or written
  if not DEFAULT_PORTS[scheme] then
    return nil, "it must start with http:// or https://, or for a WebSocket with ws:// or wss://"
  end
  local port = parts and (tonumber(parts.port) or DEFAULT_PORTS[scheme])
  -- RFC 3986 allows an empty port, but `host:$PORT` with the variable unset must not mean port 80.
  if not (parts and port >= 1 and port <= 65535) or whole:match("://([^/?]*)"):find(":$") then
    if text:find("[/?#].*@", (text:find("://") or -2) + 3) then
      return nil, "write a /, ? or # in its password as %2F, %3F or %23"
    end
    return nil, "its port must be a number up to 65535, and an IPv6 address goes in brackets"
  end
  local host = parts.host:match("^%[(.*)%]$") or parts.host:match("^[%w._\128-\255-]+$")
  if not host then return nil, "it names no host" end
  return {
    scheme = scheme,
    websocket = scheme ~= written or nil,
    user = parts.user ~= "" and unescape(parts.user) or nil,
    host = host,
    port = port,
    origin = scheme .. "://" .. parts.host .. (parts.port ~= "" and ":" .. parts.port or ""),
    path = whole:match("://[^/?]*([^?]*)"),
    query = parts.query ~= "" and parts.query or nil,
  }
end

---@param parts Url
---@return string
function url.host_header(parts)
  local host = parts.host:find(":", 1, true) and "[" .. parts.host .. "]" or parts.host
  return parts.port == DEFAULT_PORTS[parts.scheme] and host or host .. ":" .. parts.port
end

---@param text string
---@param suffix string
---@return string? rest
local function before(text, suffix)
  return text:sub(-#suffix) == suffix and text:sub(1, -#suffix - 1) or nil
end

---@param base string
---@param route string
---@return string
local function join_paths(base, route)
  base = base:gsub("/+$", "")
  if before(base, route) then return base end
  local versioned = (base:find("/v%d+%w*$") or base:find("/v%d+%w*/openai$")) ~= nil
  for _, endpoint in ipairs(ENDPOINTS) do
    local rest = before(base, endpoint)
    if rest then
      base, versioned = rest, true
      break
    end
  end
  if versioned and route:find("^/v1/") then return base .. route:sub(4) end
  -- A route outside /v1, such as /tokenize, lies beside it; and no first segment is said twice.
  return (before(base, "/v1") or before(base, route:match("^/[^/]*")) or base) .. route
end

---@param base Url
---@param route string a path, perhaps with a query
---@return string
function url.join(base, route)
  local path, query = route:match("^/?([^?]*)%??(.*)$")
  if base.query then query = query == "" and base.query or query .. "&" .. base.query end
  return base.origin .. join_paths(base.path, "/" .. path) .. (query ~= "" and "?" .. query or "")
end

return url
