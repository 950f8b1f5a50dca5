local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("base/url")

---@param run string
---@return string
local function blank(run)
  return ("_"):rep(#run)
end

---A URL's parts as they are written, each "" if absent. Servers and people write what RFC 3986 forbids, such
---as an @ in a password, brackets in a query or letters beyond ASCII, so uriparser sees those blanked out.
---@param text string without a fragment
---@return { scheme: string, user: string, host: string, port: string, query: string }?
return function(text)
  local strict = text:gsub("%[[%x:.]+%%?%w*%]", blank):gsub("(@[^/?]*)@", function(run)
    return blank(run) .. "@"
  end)
  local spans, parts = ffi.new("BlUrlParts"), {}
  if not C.bl_url_split((strict:gsub("[^%w:/?@.+-]", "_")), spans) then return nil end
  for _, name in ipairs({ "scheme", "user", "host", "port", "query" }) do
    parts[name] = text:sub(spans[name].start + 1, spans[name]["end"])
  end
  return parts
end
