-- One blocking, untimed HTTP request: downloads, which follow redirects and may go to a file.
local ffi = require("ffi")
local headers = require("benchlua.util.headers")
local libcurl = require("benchlua.native.libcurl")
local system = require("benchlua.native.system")
local C = require("benchlua.native.ffi").declare("wire/route", "wire/link/curl/fetch")

local fetch = {}

---A BlRoute; see src/wire/route.h.
---@class benchlua.Connection
---@field proxy? string nil: as the environment says; "": none
---@field unix_socket? string
---@field host? string
---@field port? integer
---@field addresses? string[]
---@field address_count? integer
---@field spread? boolean
---@field libcurl? boolean
---@field cacert? string
---@field cert? string
---@field key? string
---@field insecure? boolean
---@field http2? boolean
---@field tls? boolean
---@field websocket? boolean

---@class benchlua.FetchRequest
---@field url string
---@field method? string
---@field headers? table<string, string?>
---@field timeout? number seconds; default 30, or none with `to_file`
---@field follow? boolean follow redirects
---@field to_file? string gets the body, whatever the status
---@field progress? fun(done: integer, total: integer?)
---@field connection? benchlua.Connection

---@class benchlua.Response
---@field status integer
---@field headers table<string, string> by lower-case name
---@field body string
---@field json? any

---@param handle ffi.cdata*
---@param progress? fun(done: integer, total: integer?)
---@return benchlua.Response?
---@return string? why
---@return string? kind of failure; src/wire/cause.h lists them
local function await(handle, progress)
  local state
  repeat
    if system.interrupted() then return nil, "interrupted", "cancelled" end
    state = C.bl_fetch_step(handle)
    if progress then progress(state.received, state.total > 0 and state.total or nil) end
  until state.done
  if state.error ~= nil then return nil, ffi.string(state.error), ffi.string(state.kind) end
  return {
    status = state.status,
    headers = headers.parse(ffi.string(state.head)),
    body = ffi.string(state.body, state.body_size),
  }
end

---@param request benchlua.FetchRequest
---@return benchlua.Response?
---@return string? why
---@return string? kind of failure; src/wire/cause.h lists them
function fetch.request(request)
  libcurl.load()
  local header_lines =
    headers.format(headers.merge({ ["User-Agent"] = "benchlua/" .. system.version }, request.headers))
  local handle = C.bl_fetch_start(ffi.new("BlFetchRequest", {
    request = { url = request.url, method = request.method or "GET", headers = header_lines },
    to_file = request.to_file,
    timeout_s = request.timeout or (request.to_file and 0 or 30),
    follow = request.follow or false,
    route = request.connection or {},
  }))
  local response, why, kind = await(ffi.gc(handle, C.bl_fetch_close), request.progress)
  C.bl_fetch_close(ffi.gc(handle, nil))
  return response, why, kind
end

return fetch
