-- Which proxy the environment names for a URL. It is judged here, not in libcurl, so that results can say.
local shell = require("benchlua.util.shell")

local proxy = {}

---@param name string in lower case
---@return string?
local function variable(name)
  return shell.variable(name) or shell.variable(name:upper())
end

---@param text string
---@return number?
local function ipv4(text)
  local a, b, c, d = text:match("^(%d+)%.(%d+)%.(%d+)%.(%d+)$")
  return a and ((a * 256 + b) * 256 + c) * 256 + d
end

---@param entry string of NO_PROXY
---@param url Url
---@return boolean
local function exempts(entry, url)
  local host, network, bits = url.host:lower(), entry:match("^(.*)/(%d+)$")
  if network and ipv4(network) and ipv4(host) then
    local size = 2 ^ (32 - bits)
    return math.floor(ipv4(network) / size) == math.floor(ipv4(host) / size)
  end
  local name = entry:gsub("^%*?%.", ""):gsub("[%[%]]", "")
  for _, place in ipairs({ host, host .. ":" .. url.port }) do
    if place == name or place:sub(-#name - 1) == "." .. name then return true end
  end
  return entry == "*"
end

---@param url Url
---@return string?
function proxy.for_url(url)
  for entry in (variable("no_proxy") or ""):lower():gmatch("[^,%s]+") do
    if exempts(entry, url) then return nil end
  end
  return variable(url.scheme .. "_proxy") or variable("all_proxy")
end

return proxy
