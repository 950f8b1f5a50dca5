-- The `ctx` of setup and teardown, and the part of a session's that waits and calls without measuring.
local context = require("benchlua.workload.context")
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")
local tags = require("benchlua.client.tags")
local text = require("benchlua.util.text")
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

local Methods = tables.copy(context.methods)

-- The key under which a handle from ctx:spawn hides its task.
local TASK = {}

---@param family ContextFamily
---@param what string the method that needs a task
---@return Task task the running one
---@return EventLoop loop
local function running(family, what)
  local loop = family.owner.run.client.loop
  return loop:task(what), loop
end

---@param workload Workload
---@param name? string
---@return Target
local function target_of(workload, name)
  return name and workload:target_named(name) or workload.own_target
end

---An HTTP call that enters no figure. With `path`, it goes to the target, with the target's key.
---@param given { url: string?, path: string?, target: string?, method: string?, headers: table?, json: any, form: table?, body: string?, timeout: (number|string)? }
---@return { status: integer, headers: table<string, string>, body: string, json: any, error: string? } response status 0 if none came
function Methods.http(_, family, given)
  local task, call = running(family, "ctx:http"), schema.check(given, CALL_FIELDS, "ctx:http")
  if (call.url == nil) == (call.path == nil) then errors.misuse("ctx:http needs either `url` or `path`") end
  call.target = call.path and target_of(family.owner, given.target)
  local response, why = family.owner.run.client:call(call)
  task.slept = false
  if not response then
    local place = call.url or call.path
    log.warn_once("ctx:http " .. place:match("^[^?]*"), "ctx:http got no response from %s: %s", place, why)
    return { status = 0, headers = {}, body = "", error = why }
  end
  return response
end

---@param time number|string
function Methods.sleep(_, family, time)
  local seconds, task, loop = units.seconds(time), running(family, "ctx:sleep")
  if not seconds then errors.misuse("ctx:sleep takes %s, not %s", units.TIME_HINT, tostring(time)) end
  -- A task that polls for a branch's work would never learn that the branch has failed.
  if task.slept then loop:report_failed_branches(task) end
  if not task.clock_s then
    task.slept = true
    return loop:sleep(task, seconds --[[@as number]])
  end
  -- A loop that sleeps until something has happened must let it happen.
  local wake_s = math.max(task.clock_s + seconds - LOOK_AHEAD_S, task.slept and task.clock_s or -math.huge)
  local wait_s = wake_s - loop.wire:now()
  task.clock_s = task.clock_s + seconds
  if wait_s > 0 or task.slept then loop:sleep(task, wait_s) end
  task.slept = true
end

---Runs `body(ctx)` beside the caller, from the caller's clock.
---@param body fun(ctx: table): ...
---@return table handle for ctx:wait
function Methods:spawn(family, body)
  local parent, loop = running(family, "ctx:spawn")
  if type(body) ~= "function" then errors.misuse("ctx:spawn takes a function") end
  local task = { parent = parent, session = parent.session, clock_s = parent.clock_s, author = body }
  local workload = task.session and task.session.workload
  if workload then
    workload.branches = workload.branches + 1
    function task.on_finish()
      workload.branches = workload.branches - 1
    end
  end
  loop:start(task, body, self)
  return { [TASK] = task }
end

---Waits until the branches have returned, and raises the first one's error if any did.
---@param handles table one from ctx:spawn, or a list of them
---@return any ... all that a lone branch returned; for a list, a list of each one's first result
function Methods.wait(_, family, handles)
  local task, loop = running(family, "ctx:wait")
  local lone, branches, results, failed_request = type(handles) == "table" and handles[TASK], {}, {}, nil
  for i, handle in pairs(not lone and type(handles) == "table" and handles or { handles or false }) do
    branches[i] = type(handle) == "table" and handle[TASK]
      or errors.misuse("ctx:wait takes what ctx:spawn gave, or a list of those")
    if branches[i] == task then errors.misuse("a branch cannot wait for itself") end
  end
  local failure = loop:join(task, branches)
  for i, branch in pairs(branches) do
    results[i], failed_request = branch.results[1], failed_request or branch.last_failure
  end
  task.slept, task.last_failure = false, failed_request or task.last_failure
  if failed_request and task.session then task.session.last_failure = failed_request end
  if failure then error(failure, 0) end
  if lone then return unpack(lone.results, 1, lone.results.n) end
  return results
end

---@param bodies (fun(ctx: table): any)[]
---@return any[] results the first of each, once all have returned
function Methods.parallel(ctx, _, bodies)
  local handles = {}
  for _, body in pairs(type(bodies) == "table" and bodies or { false }) do
    if type(body) ~= "function" then errors.misuse("ctx:parallel takes a list of functions") end
  end
  for _, key in ipairs(text.sorted_keys(bodies)) do
    handles[key] = ctx:spawn(bodies[key])
  end
  return ctx:wait(handles)
end

---@return number seconds from the start of the load; in a session, when its next step is due, as `time` counts
function Methods.now(_, family)
  local loop = family.owner.run.client.loop
  local task = loop.current
  return task and task.session and task.clock_s - task.session.origin_s or loop.wire:now()
end

---Lets background traffic end with the workload that it accompanies.
---@param workload string
---@return boolean running it has arrivals to come, or open ones
function Methods.running(_, family, workload)
  local named = family.owner.peers[workload]
  if not named then errors.misuse("ctx:running: there is no workload `%s`", tostring(workload)) end
  return named:is_running()
end

---Adds a sample to the figure `custom.NAME`.
---@param name string
---@param value number|boolean
---@param own_tags? table<string, string|number>
function Methods.record(_, family, name, value, own_tags)
  local number = value == true and 1 or value == false and 0 or value
  if type(name) ~= "string" or not name:find("^[%a_][%w_]*$") or #name > 100 then
    errors.misuse("ctx:record needs a name of letters, digits and _")
  elseif type(number) ~= "number" or number ~= number or math.abs(number) == math.huge then
    errors.misuse("ctx:record(%q, ...) needs a finite number, not %s", name, tostring(value))
  end
  local session = running(family, "ctx:record").session
  family.owner.run:event({
    type = "value",
    name = name,
    value = number,
    phase = session and session.stage.phase or "measure",
    tags = tags.merge(session and session.tags or {}, own_tags),
  })
end

---Empties the server's prefix cache, and raises if it cannot.
---@param target? string
function Methods.reset_cache(_, family, target)
  local ok, why = target_of(family.owner, target):reset_cache()
  if not ok then errors.misuse("cannot reset the server's cache: %s", why or "it refused") end
end

return { methods = Methods, LOOK_AHEAD_S = LOOK_AHEAD_S }
