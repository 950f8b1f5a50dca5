-- AWS's Signature Version 4, in the Authorization header.
local hash = require("benchlua.native.hash")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

local hex, hmac, sha256 = hash.hex, hash.hmac_sha256, hash.sha256

---Every service but S3 wants the path escaped a second time, as it stands on the wire.
---@param path string
---@return string
local function canonical_path(path)
  local segments = {}
  for segment in text.escape_url(path, "[\128-\255]"):gmatch("[^/]+") do
    if segment == ".." then
      table.remove(segments)
    elseif segment ~= "." then
      segments[#segments + 1] = text.escape_url(segment)
    end
  end
  return "/" .. table.concat(segments, "/") .. (segments[1] and path:match("/$") or "")
end

---@param query string
---@return string
local function canonical_query(query)
  local pairs_of = {}
  for name, value in query:gmatch("([^&=]+)=?([^&]*)") do
    -- A space sorts before all that an escaped name can hold, as the end of a name must.
    pairs_of[#pairs_of + 1] = text.escape_url(text.unescape_url(name))
      .. " "
      .. text.escape_url(text.unescape_url(value))
  end
  table.sort(pairs_of)
  return (table.concat(pairs_of, "&"):gsub(" ", "="))
end

---Headers that a proxy may change are left unsigned.
---@param all table<string, string> loses any Authorization
---@param host string
---@return string lines
---@return string names
local function canonical_headers(all, host)
  local signed, lines = { host = host }, {}
  for name, value in pairs(all) do
    local lower = name:lower()
    if lower == "authorization" then
      all[name] = nil
    elseif
      lower == "host"
      or lower == "content-type"
      or lower:find("^x%-amz") and lower ~= "x-amzn-trace-id"
    then
      signed[lower] = text.trim(tostring(value)):gsub("%s+", " ")
    end
  end
  local names = text.sorted_keys(signed)
  for i, name in ipairs(names) do
    lines[i] = name .. ":" .. signed[name] .. "\n"
  end
  return table.concat(lines), table.concat(names, ";")
end

---@param http { method: string, url: string, body: string, headers: table<string, string> } gains headers
---@param keys AwsKeys
---@param region string
---@param service string
---@param time integer seconds since 1970
return function(http, keys, region, service, time)
  local stamp = os.date("!%Y%m%dT%H%M%SZ", time) --[[@as string]]
  local url = assert(urls.parse(http.url))
  local path, query = url.path, url.query or ""
  http.headers["X-Amz-Date"], http.headers["X-Amz-Security-Token"] = stamp, keys.token
  local lines, names = canonical_headers(http.headers, urls.host_header(url))
  local request =
    { http.method, canonical_path(path), canonical_query(query), lines, names, hex(sha256(http.body)) }
  local scope, key = { stamp:sub(1, 8), region, service, "aws4_request" }, "AWS4" .. keys.secret
  for _, part in ipairs(scope) do
    key = hmac(key, part)
  end
  local scope_text = table.concat(scope, "/")
  local digest = hex(sha256(table.concat(request, "\n")))
  local signature = hex(hmac(key, table.concat({ "AWS4-HMAC-SHA256", stamp, scope_text, digest }, "\n")))
  secrets.add(signature, true)
  http.headers.Authorization = ("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s"):format(
    keys.id,
    scope_text,
    names,
    signature
  )
end
