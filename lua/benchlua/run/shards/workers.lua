-- --workers: starts a process for each shard, and looks after them until all have ended.
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local process = require("benchlua.native.process")
local server_log = require("benchlua.run.server.log")
local system = require("benchlua.native.system")
local watches = require("benchlua.run.shards.watch")
local worker = require("benchlua.run.shards.worker")

local POLL_S, MAX_REMEMBERED = 0.02, 1000

---@class Worker
---@field index integer its shard
---@field process benchlua.Process
---@field unfinished string what it has written of a line
---@field progress? report.Progress
---@field ended? boolean

local workers = {}

---Who first said each line, in any run of this command; [1] counts them.
---@type table<string|integer, any>
local speakers = { 0 }

---Passes on what a worker says. A line that another has said already, such as a warning, is dropped.
---@param child Worker
local function relay(child)
  local heard = child.unfinished .. child.process:read()
  child.unfinished = heard:sub((heard:match("^.*\n()") or 1))
  for line in heard:sub(1, #heard - #child.unfinished):gmatch("([^\n]*)\n") do
    local at, last = line:find(worker.PROGRESS_MARK, 1, true)
    if at then
      child.progress = json.decode(line:sub(last + 1))
    elseif (speakers[line] or child) == child then
      if not speakers[line] and speakers[1] < MAX_REMEMBERED then
        speakers[line], speakers[1] = child, speakers[1] + 1
      end
      if log.before_write then log.before_write() end
      io.stderr:write(line, "\n")
    end
  end
end

---@param child Worker
---@param code integer
---@param meeting Rendezvous
---@return boolean failed in a way that would have ended a single process
local function note_end(child, code, meeting)
  child.ended = true
  local ending = meeting:endings()[child.index]
  if ending then return ending.message ~= nil end
  local how = code > 128 and ("was killed by signal %d"):format(code - 128) or ("exited with %d"):format(code)
  local message = ("the worker of shard-%d (process %d) %s"):format(child.index, child.process.id, how)
  if code == errors.EXIT.write then
    meeting:leave(child.index, code, message)
    return true
  end
  meeting:leave(child.index, errors.EXIT.invalid, message)
  if not system.interrupted() then log.warn("%s; what it had written is kept", message) end
  return false
end

---@param children Worker[]
---@param meeting Rendezvous
---@param watch Watch
local function supervise(children, meeting, watch)
  local running, failed, stopping = #children, false, false
  while running > 0 do
    system.sleep(POLL_S)
    for _, child in ipairs(children) do
      local code = not child.ended and child.process:status()
      relay(child)
      if code then
        running, failed = running - 1, note_end(child, code, meeting) or failed
        child.process:close()
      end
    end
    if not stopping and (failed or system.interrupted()) then
      stopping = true
      for _, child in ipairs(children) do
        child.process:signal("INT")
      end
    end
    watch:look(children)
    if children[1].progress then server_log.keep_up(meeting.dir) end
  end
end

---@param path string the scenario's
---@param scenario Scenario
---@param options CommandOptions
---@param meeting Rendezvous
---@param indexes integer[]
function workers.run(path, scenario, options, meeting, indexes)
  local cores, children = system.host().cores, {}
  if #indexes > cores then
    log.warn_once("workers", "%d workers on %d cores take turns, which can only delay them", #indexes, cores)
  end
  for _, index in ipairs(indexes) do
    local orders = worker.orders(path, scenario, options, meeting, index)
    local started, why = process.start({ "--worker", tostring(index) }, { orders = orders })
    if started then
      children[#children + 1] = { index = index, process = started, unfinished = "" }
    else
      meeting:leave(index, errors.EXIT.usage, "cannot start a worker: " .. why)
    end
  end
  local watch = watches.new(meeting.dir, options)
  supervise(children, meeting, watch)
  watch:close(children)
end

return workers
