-- The client of one run: its targets, and the one way by which a request is signed and leaves, timed or not.
local connection = require("benchlua.client.connection")
local errors = require("benchlua.util.errors")
local event_loops = require("benchlua.client.event_loop")
local headers = require("benchlua.util.headers")
local http = require("benchlua.client.http")
local json = require("benchlua.util.json")
local system = require("benchlua.native.system")
local targets = require("benchlua.client.target")
local wires = require("benchlua.native.wire")

---@class Client
---@field targets table<string, Target>
---@field loop EventLoop only while the client is open
---@field frames integer how many with content have come, for the live view
---@field package elsewhere table<string, benchlua.Connection> by origin, for servers that are no target
---@field package routes table<benchlua.Connection, integer> of calls, which take none of the load's connections
local Client = {}
Client.__index = Client

---Signs a request and hands it to the wire. The other arguments are those of `Wire:request`.
---@param waiter Waiter|Exchange
---@param prepared Prepared
---@param due_s number
---@param gate integer
---@param slots integer
---@param stage integer
---@param urgent boolean
function Client:submit(waiter, prepared, due_s, gate, slots, stage, urgent)
  if prepared.sign then waiter.own_headers = http.sign(prepared) end
  if waiter.trace then waiter.trace:request(prepared) end
  self.loop.wire:request(waiter, prepared, due_s, gate, slots, stage, urgent)
end

---The waiter of a call that enters no figure.
---@class CallWaiter: Waiter
---@field response benchlua.Response
---@field problem? Problem
---@field end_s? number
---@field on_done? fun()
local CallWaiter = {}
CallWaiter.__index = CallWaiter

---@param text string
function CallWaiter:on_frame(text)
  self.response.body = text
end

---@param ending Ending
function CallWaiter:on_end(ending)
  self.response.status, self.response.headers = ending.status, headers.parse(ending:head())
  if ending.outcome ~= "done" then
    self.problem = { kind = ending.outcome, code = ending.code, message = ending:message() }
  end
  self.end_s = ending.end_s
  if self.on_done then self.on_done() end
end

---@param self Client
---@param task Task
---@param waiter CallWaiter
---@param prepared Prepared
---@param settings benchlua.Connection
local function call_from_task(self, task, waiter, prepared, settings)
  local loop = self.loop
  self.routes[settings] = self.routes[settings] or connection.route(loop.wire, settings)
  prepared.route = self.routes[settings]
  function waiter.on_done()
    task.clock_s = task.clock_s and math.max(task.clock_s, waiter.end_s)
    loop:resume(task)
  end
  self:submit(waiter, prepared, task.clock_s or loop.wire:now(), wires.NO_GATE, 0, 1, true)
  loop.suspend()
end

---It takes a wire of its own, since the load's events cannot be handled in the middle of the caller's work.
---@param waiter CallWaiter
---@param prepared Prepared
---@param settings benchlua.Connection
local function call_blocking(waiter, prepared, settings)
  if prepared.sign then http.sign(prepared) end
  local wire, why = wires.open(0, 0, true)
  if not wire then
    waiter.problem = { kind = "client", message = assert(why) }
    return
  end
  prepared.route = connection.route(wire, settings)
  wire:request(waiter, prepared, 0, wires.NO_GATE, 0, 1, true)
  wire:flush()
  while not (waiter.end_s or system.interrupted()) do
    if not wire:dispatch() then wire:wait(math.huge) end
  end
  wire:close()
  if not waiter.end_s then waiter.problem = { kind = "cancelled", message = "interrupted" } end
end

---An HTTP call that enters no figure. A task waits for it while the load goes on; any other caller blocks.
---@param call Call
---@return benchlua.Response? response
---@return string? why there is none
---@return { kind: string, code: string?, message: string }? problem
function Client:call(call)
  local prepared, url = http.prepare_call(call)
  local settings = call.target and call.target.connection
  for _, target in pairs(settings and {} or self.targets) do
    settings = target.base.origin == url.origin and target.connection or settings
  end
  settings = settings or self.elsewhere[url.origin] or connection.settings(url, {})
  if not call.target then self.elsewhere[url.origin] = settings end
  local task = not call.blocking and self.loop and self.loop:running_task()
  local why = connection.resolve(settings, url)
  if why then return nil, why, { kind = "connect", code = "dns", message = why } end
  local waiter = setmetatable({ response = { body = "" } }, CallWaiter)
  if task then
    call_from_task(self, task, waiter, prepared, settings)
  else
    call_blocking(waiter, prepared, settings)
  end
  local response, problem = waiter.response, waiter.problem
  if problem then return nil, problem.message, problem end
  if not call.raw then response.json = json.decode(response.body) end
  return response
end

---@param gates integer one for each workload
---@param max_in_flight integer
function Client:open(gates, max_in_flight)
  local wire, why = wires.open(gates, max_in_flight)
  self.loop = event_loops.new(wire or errors.usage("cannot start the network thread: %s", why))
end

function Client:close()
  self.loop.wire:close()
  self.loop = nil
end

local M = {}

---@param declared table<string, benchlua.Target>
---@param options RunOptions
---@return Client
function M.new(declared, options)
  local client = setmetatable({ targets = {}, elsewhere = {}, routes = {}, frames = 0 }, Client)
  for name, fields in pairs(declared) do
    client.targets[name] = targets.new(client, name, fields, options)
  end
  return client
end

return M
