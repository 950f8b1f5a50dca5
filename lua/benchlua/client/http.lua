-- Turns a request into the bytes that the wire sends, through the target's backend.
local FRAMINGS = require("benchlua.native.wire").FRAMINGS
local channels = require("benchlua.client.channel")
local errors = require("benchlua.util.errors")
local headers = require("benchlua.util.headers")
local heads = require("benchlua.client.head")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local requests = require("benchlua.api.request")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")
local urls = require("benchlua.net.url")

local http = {}

local CALL_TIMEOUT_S, CALL_BYTES = 60, 64 * 2 ^ 20

---@class Prepared: WireRequest
---@field method string
---@field url string
---@field headers table<string, string>
---@field value? table the JSON or the form that the body was made from
---@field channel? Channel this and the next two are a WebSocket turn's
---@field messages? WireMessage[]
---@field state? table
---@field sign? function the target's, which has yet to see it

---An HTTP request that enters no figure.
---@class Call: bl.Http
---@field target? Target whose credentials and connection settings apply
---@field signed? boolean by the target's `sign`
---@field timeout? number
---@field raw? boolean the response is not read as JSON
---@field blocking? boolean even in a task

---@param given { json: any, form: table?, body: string? }
---@param first_extra? table
---@param second_extra? table
---@return string body
---@return string? content_type
---@return table? value
local function encode_body(given, first_extra, second_extra)
  local value = given.json or given.form
  if value == nil then return given.body or "", given.body and "application/octet-stream" end
  if first_extra then value = tables.merge(value, first_extra) end
  if second_extra then value = tables.merge(value, second_extra) end
  if given.json then return json.encode(value), "application/json", value end
  local body, content_type = require("benchlua.util.multipart").encode(value)
  return body, content_type, value
end

---@param backend Backend
---@param request benchlua.Request
local function warn_of_unsupported(backend, request)
  for field, why in pairs(backend.unsupported) do
    if request[field] then
      log.warn_once(backend.name .. " " .. field, "%s does not send %s: %s", backend.name, field, why)
    end
  end
end

---@param given table what the backend returned, which it may use again
---@param refused table<string, string|false>
---@param request benchlua.Request
---@return table copy
local function without_refused(given, refused, request)
  local copy, body = tables.copy(given), tables.copy(given.json)
  for field, other_name in pairs(refused) do
    if other_name then
      body[other_name] = body[field]
    else
      request[field] = nil -- so that its record claims no forced length
    end
    body[field] = nil
  end
  copy.json = setmetatable(body, getmetatable(given.json))
  return copy
end

---A turn on a WebSocket: the request that opens the connection, with messages in place of a body.
---@param target Target
---@param request benchlua.Request
---@param given table what the backend returned
---@param channel Channel
---@return Prepared
local function prepare_turn(target, request, given, channel)
  if given.json or given.form or given.body then
    errors.usage(
      "the backend %s: a WebSocket has no body; return `send`, a list of messages",
      target.backend.name
    )
  end
  local messages = require("benchlua.reply.messages").check_all(given.send, target.extra, request.extra)
  local head =
    heads.for_request(target, { method = "GET", path = given.path, headers = given.headers }, request.headers)
  local url = head.url:gsub("^http", "ws")
  channel:begin_turn(url, given.close)
  return {
    route = target.route,
    limits = target,
    cancel = request.cancel,
    framing = target.backend.framing == "raw" and "raw" or "ndjson",
    method = head.method,
    url = url,
    headers = head.headers,
    head = head.wire,
    body = require("benchlua.native.messages")(messages),
    sign = target.sign,
    channel = channel,
    messages = messages,
    state = given.state,
  }
end

---@param target Target
---@param request benchlua.Request checked; it gains what the target has to add
---@param keeper? ChannelKeeper of the session that sends it
---@return Prepared
function http.prepare(target, request, keeper)
  local backend = target.backend
  requests.complete(request)
  request.model = request.model or target.model
  if request.stream == nil and target.stream ~= nil then request.stream = target.stream end
  warn_of_unsupported(backend, request)
  local channel = backend.transport == "websocket" and channels.take(target, keeper) or nil
  local given = backend.request(request, target:public(), channel and channel.view)
  if type(given) ~= "table" or type(target.path or given.path) ~= "string" then
    errors.usage(
      'the backend %s: `request` must return a table such as { path = "/a", json = {} }',
      backend.name
    )
  elseif given.framing and not FRAMINGS[given.framing] then
    errors.usage("the backend %s: there is no framing `%s`", backend.name, tostring(given.framing))
  end
  if channel then return prepare_turn(target, request, given, channel) end
  if target.refused and given.json then given = without_refused(given, target.refused, request) end
  local body, content_type, value = encode_body(given, target.extra, request.extra)
  local head = heads.for_request(target, given, request.headers, content_type)
  return {
    route = target.route,
    limits = target,
    cancel = request.cancel,
    framing = given.framing or backend.framing,
    method = head.method,
    url = head.url,
    headers = head.headers,
    head = head.wire,
    body = body,
    value = value,
    sign = target.sign,
    state = given.state,
  }
end

---@param call Call
---@return Prepared prepared without its route
---@return Url url
function http.prepare_call(call)
  local target, written = call.target, call.url
  if written then secrets.add_url(written) end
  written = written or urls.join(assert(target).base, assert(call.path))
  local url, why = urls.parse(written)
  if not url then errors.misuse("`%s` cannot be a URL: %s", written, why) end
  local body, content_type = encode_body(call)
  local own = { ["Content-Type"] = content_type, ["User-Agent"] = "benchlua/" .. system.version }
  local method = (call.method or content_type and "POST" or "GET"):upper()
  local all = target and target:all_headers(own, target.headers, call.headers)
    or headers.merge(own, call.headers)
  secrets.add_headers(call.headers, true)
  return {
    limits = {
      timeout = call.timeout or CALL_TIMEOUT_S,
      max_frame_bytes = CALL_BYTES,
      max_reply_bytes = CALL_BYTES,
    },
    framing = "body",
    any_status = true,
    method = method,
    url = written,
    headers = all,
    head = heads.new(method, written, all),
    body = body,
    sign = call.signed and target and target.sign or nil,
  },
    assert(url)
end

---@param prepared Prepared
---@return string body or a WebSocket's messages, which are packed in its place
function http.readable_body(prepared)
  if not prepared.messages then return prepared.body end
  local lines = {}
  for i, message in ipairs(prepared.messages) do
    lines[i] = message.binary and ("[%d bytes]"):format(#message.bytes) or message.bytes
  end
  return table.concat(lines, "\n")
end

---Lets the target's `sign` edit the request's headers and URL.
---@param prepared Prepared
---@return table<string, string> headers
function http.sign(prepared)
  local view = { method = prepared.method, url = prepared.url, body = prepared.body }
  view.headers = tables.copy(prepared.headers)
  prepared.sign(view)
  secrets.add_headers(view.headers, true)
  prepared.headers, prepared.url = view.headers, view.url
  prepared.head = heads.new(prepared.method, view.url, view.headers)
  return view.headers
end

return http
