-- libcurl, which is loaded only when a run needs it.
local errors = require("benchlua.util.errors")
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("wire/link/curl/libcurl")

local libcurl = {}

function libcurl.load()
  local why = C.bl_libcurl_load()
  if why == nil then return end
  errors.usage("HTTP/2, proxies, Unix sockets and downloads need libcurl; install it (%s)", ffi.string(why))
end

---@return string version of the loaded library; until then, the one that benchlua was built against
function libcurl.version()
  return ffi.string(C.bl_libcurl_version())
end

---@return boolean
function libcurl.reuses_plain_http2()
  libcurl.load()
  return C.bl_libcurl_reuses_plain_http2()
end

return libcurl
