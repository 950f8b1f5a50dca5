-- The `ctx` of setup and teardown, and the part of a session's that waits and calls without measuring.
local context = require("benchlua.api.context")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")
local tags = require("benchlua.client.tags")
local units = require("benchlua.util.units")

-- A sleeping session wakes this early, so that its next request is with the wire when it is due.
local LOOK_AHEAD_S = 0.3

local CALL_FIELDS = {
  url = "string",
  path = "string",
  target = "string",
  method = "string",
  headers = "table",
  json = "any",
  form = "table",
  body = "string",
  timeout = { type = "time", above = 0 },
}

---What a run lends to its tasks.
---@class Services
---@field loop Loop
---@field caller Caller
---@field event fun(event: table)
---@field feeders? Feeder[] those of the load that runs
---@field phase? string of the values that tasks outside a session record

---@class benchlua.TaskContext: benchlua.Context
---@field services Services
---@field sender Sender
local Methods = tables.copy(context.methods)

---An HTTP call that enters no figure. With `path`, it goes to the target, with the target's key.
---@param given { url: string?, path: string?, target: string?, method: string?, headers: table?, json: any, form: table?, body: string?, timeout: (number|string)? }
---@return { status: integer, headers: table<string, string>, body: string, json: any, error: string? } response status 0 if none came
function Methods:http(given)
  local task, call = self.services.loop:task("ctx:http"), schema.check(given, CALL_FIELDS, "ctx:http")
  if (call.url == nil) == (call.path == nil) then errors.misuse("ctx:http needs either `url` or `path`") end
  call.target = call.path and (given.target and self.sender:target_named(given.target) or self.sender.target)
  local response, why = self.services.caller:call(task, call)
  task.slept = false
  if not response then
    local place = call.url or call.path
    log.warn_once("ctx:http " .. place:match("^[^?]*"), "ctx:http got no response from %s: %s", place, why)
    return { status = 0, headers = {}, body = "", error = why }
  end
  response.json = json.decode(response.body)
  return response
end

---@param time number|string
function Methods:sleep(time)
  local loop = self.services.loop
  local task, seconds = loop:task("ctx:sleep"), units.seconds(time)
  if not seconds then errors.misuse("ctx:sleep takes %s, not %s", units.TIME_HINT, tostring(time)) end
  if not task.clock_s then
    return loop:sleep(task, seconds --[[@as number]])
  end
  -- A loop that sleeps until something has happened must let it happen.
  local wake_s = math.max(task.clock_s + seconds - LOOK_AHEAD_S, task.slept and task.clock_s or -math.huge)
  local wait_s = wake_s - loop.wire:now()
  task.clock_s = task.clock_s + seconds
  if wait_s > 0 or task.slept then loop:sleep(task, wait_s) end
  task.slept = true
end

---Runs `body(ctx)` beside the caller. Nothing waits for it, and it ends with the run.
---@param body fun(ctx: self)
function Methods:spawn(body)
  local loop = self.services.loop
  local parent = loop:task("ctx:spawn")
  if type(body) ~= "function" then errors.misuse("ctx:spawn takes a function") end
  loop:start({ session = parent.session, clock_s = parent.clock_s }, function()
    body(self)
  end)
end

---@return number seconds from the start of the load; in a session, when its next step is due, as `time` counts
function Methods:now()
  local loop = self.services.loop
  local task = loop.current
  return task and task.session and task.clock_s - task.session.origin_s or loop.wire:now()
end

---Lets background traffic end with the workload that it accompanies.
---@param workload string
---@return boolean running it has arrivals to come, or open ones
function Methods:running(workload)
  if not self.sender.scenario.workloads[workload] then
    errors.misuse("ctx:running: there is no workload `%s`", tostring(workload))
  end
  for _, feeder in ipairs(self.services.feeders or {}) do
    if feeder.launcher.sender.workload.name == workload then
      return not (feeder.aborted or feeder:is_done())
    end
  end
  return false
end

---Adds a sample to the figure `custom.NAME`.
---@param name string
---@param value number|boolean
---@param own_tags? table<string, string|number>
function Methods:record(name, value, own_tags)
  local number = value == true and 1 or value == false and 0 or value
  if type(name) ~= "string" or not name:find("^[%a_][%w_]*$") or #name > 100 then
    errors.misuse("ctx:record needs a name of letters, digits and _")
  elseif type(number) ~= "number" or number ~= number or math.abs(number) == math.huge then
    errors.misuse("ctx:record(%q, ...) needs a finite number, not %s", name, tostring(value))
  end
  local session = self.services.loop:task("ctx:record").session
  self.services.event({
    type = "value",
    name = name,
    value = number,
    phase = session and session.stage.phase or "measure",
    tags = tags.merge(session and session.tags or {}, own_tags),
  })
end

---Empties the server's prefix cache, and raises if it cannot. It blocks, so keep it to setup and teardown.
---@param target? string
function Methods:reset_cache(target)
  local ok, why = (target and self.sender:target_named(target) or self.sender.target):reset_cache()
  if not ok then errors.misuse("cannot reset the server's cache: %s", why or "it refused") end
end

local M = { methods = Methods, LOOK_AHEAD_S = LOOK_AHEAD_S }

---@param services Services
---@param sender Sender
---@param phase string
---@param purpose string
---@param methods? table
---@return fun(index: integer, time: number): any
function M.maker(services, sender, phase, purpose, methods)
  local shared = {}
  for name, method in pairs(methods or Methods) do
    shared[name] = function(ctx, ...)
      if type(ctx) ~= "table" or ctx.services ~= services then
        errors.misuse("write ctx:%s(...), with a colon", name)
      end
      return method(ctx, ...)
    end
  end
  shared.services, shared.sender = services, sender
  return context.maker(sender.items:family_for(phase, purpose), shared)
end

return M
