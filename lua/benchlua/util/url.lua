-- A server's base URL, and the URLs of its routes.
local url = {}

local DEFAULT_PORTS = { http = 80, https = 443 }
-- People paste the whole endpoint as often as its base.
local ENDPOINTS = { "/chat/completions", "/completions", "/responses", "/embeddings", "/messages" }

---@class Url
---@field scheme "http"|"https"
---@field user? string "name:password", decoded
---@field host string without brackets
---@field port integer
---@field origin string scheme, host and port, as written
---@field path string
---@field query? string

---@param text string
---@return string
local function decode(text)
  return (text:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end))
end

---@param text string without a scheme, it is HTTP
---@return Url?
---@return string? why
function url.parse(text)
  if text:find("[%c ]") then return nil, "it holds a space or a line break" end
  local scheme, rest = text:match("^(%a[%w+.-]*)://(.*)$")
  scheme, rest = (scheme or "http"):lower(), rest or text
  if not DEFAULT_PORTS[scheme] then return nil, "it must start with http:// or https://" end
  local authority, path, query = rest:match("^([^/?#]*)([^?#]*)%??([^#]*)")
  local user, place = authority:match("^(.*)@(.*)$")
  place = place or authority
  local host, port = place:match("^%[([%x:.]+%%?[%w]*)%](.*)$")
  if not host then
    host, port = place:match("^([%w._\128-\255-]+)(.*)$")
  end
  if not host then return nil, "it names no host" end
  port = port == "" and DEFAULT_PORTS[scheme] or tonumber(port:match("^:(%d+)$"))
  if not port or port < 1 or port > 65535 then
    if rest:find("@") and not user then return nil, "write a /, ? or # in its password as %2F, %3F or %23" end
    return nil, "its port must be a number up to 65535, and an IPv6 address goes in brackets"
  end
  return {
    scheme = scheme,
    user = user and decode(user),
    host = host,
    port = port,
    origin = scheme .. "://" .. place,
    path = path,
    query = query ~= "" and query or nil,
  }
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
