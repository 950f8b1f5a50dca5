-- HTTP calls beside the load (ctx:http, scraping). They wait without blocking, and enter no figure.
local NO_GATE = require("benchlua.native.wire").NO_GATE
local connection = require("benchlua.client.connection")
local errors = require("benchlua.util.errors")
local headers = require("benchlua.util.headers")
local http = require("benchlua.client.http")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")
local urls = require("benchlua.net.url")

local DEFAULT_TIMEOUT_S = 60
local MAX_BYTES = 64 * 2 ^ 20

---@class Call
---@field url? string
---@field path? string on the target
---@field target? Target whose credentials and connection settings apply
---@field signed? boolean by the target's `sign`
---@field method? string
---@field headers? table<string, string>
---@field json? any
---@field form? table
---@field body? string
---@field timeout? number

---@class Caller
---@field private loop Loop
---@field private targets table<string, Target>
---@field private routes table<string, integer> by origin; apart from the load's, to take none of its connections
local Caller = {}
Caller.__index = Caller

---@private
---@param url Url
---@return integer? route
---@return string? why
function Caller:route_to(url)
  if self.routes[url.origin] then return self.routes[url.origin] end
  local settings
  for _, target in pairs(self.targets) do
    settings = target.base.origin == url.origin and target.connection or settings
  end
  settings = settings or connection.settings(url, {})
  local why = connection.resolve(settings, url)
  if why then return nil, why end
  self.routes[url.origin] = connection.route(self.loop.wire, settings)
  return self.routes[url.origin]
end

---@param call Call
---@return Url url
---@return WireRequest request without its route
local function prepare(call)
  local target, written = call.target, call.url
  if written then secrets.add_url(written) end
  written = written or urls.join(assert(target).base, assert(call.path))
  local url, why = urls.parse(written)
  if not url then errors.misuse("`%s` cannot be a URL: %s", written, why) end
  local body, content_type = http.body(call)
  local own = { ["Content-Type"] = content_type, ["User-Agent"] = "benchlua/" .. system.version }
  local view =
    { method = (call.method or content_type and "POST" or "GET"):upper(), url = written, body = body }
  view.headers = target and target:all_headers(own, target.headers, call.headers)
    or headers.merge(own, call.headers)
  for name, value in pairs(call.headers or {}) do
    secrets.add_header(name, tostring(value), true)
  end
  if target and target.sign and call.signed then target:apply_signature(view) end
  local limits = { timeout = call.timeout or DEFAULT_TIMEOUT_S }
  limits.max_frame_bytes, limits.max_reply_bytes = MAX_BYTES, MAX_BYTES
  local head = http.head(view.method, view.url, view.headers)
  return assert(url), { head = head, body = body, framing = "body", any_status = true, limits = limits }
end

---Call it from a task.
---@param task Task
---@param call Call
---@return benchlua.Response? response
---@return string? why there is none
function Caller:call(task, call)
  local loop, response = self.loop, { body = "" }
  local url, request = prepare(call)
  local route, why = self:route_to(url)
  if not route then return nil, why end
  request.route = route
  local waiter = {}
  function waiter.on_frame(_, text)
    response.body = text
  end
  function waiter.on_end(_, ending)
    response.status, response.headers = ending.status, headers.parse(ending:head())
    why = ending.outcome ~= "done" and ending:message() or nil
    task.clock_s = task.clock_s and math.max(task.clock_s, ending.end_s)
    loop:resume(task)
  end
  loop.wire:request(waiter, request, task.clock_s or loop.wire:now(), NO_GATE, 0, 1, true)
  loop.suspend()
  return not why and response or nil, why
end

local M = {}

---@param loop Loop
---@param targets table<string, Target>
---@return Caller
function M.new(loop, targets)
  return setmetatable({ loop = loop, targets = targets, routes = {} }, Caller)
end

return M
