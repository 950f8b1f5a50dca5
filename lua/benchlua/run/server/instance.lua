-- One start of the server under test, until it is stopped.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local logs = require("benchlua.run.server.log")
local process = require("benchlua.native.process")
local round = require("benchlua.record.round")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")
local units = require("benchlua.util.units")

-- The keeper kills what ignores SIGTERM; this is for a process that is stuck in a driver.
local STOP_S = 70
local DYING_S, SLOWEST_POLL_S = 5, 0.25

---@class ServerFailure
---@field message string worded to follow "the server"
---@field log string[] its last lines

---@class ServerInstance
---@field line string its command, masked
---@field address ServerAddress
---@field log ServerLog
---@field keeper benchlua.Process
---@field startup_s? number nil if it never became ready
---@field failure? ServerFailure
---@field package ready? string
local Instance = {}
Instance.__index = Instance

---@private
---@param message string
---@return ServerFailure
function Instance:failure_of(message)
  local lines, cause = self.log:tail()
  cause = cause or self.keeper:status() and lines[#lines]
  return { message = cause and ("%s (%s)"):format(message, cause) or message, log = lines }
end

---@private
---@return string? how it has ended
function Instance:ending()
  local code = self.keeper:status()
  return code
    and (code > 128 and ("was killed by signal %d"):format(code - 128) or ("exited with %d"):format(code))
end

---A server without /health answers 404, and one that wants a key 401. Both are up.
---@private
---@param status? integer
---@return boolean
function Instance:is_ready(status)
  local refused = status == 401 or status == 403 or not self.ready and (status == 404 or status == 405)
  return status ~= nil and (status < 300 or refused)
end

---@package
---@param timeout_s number
---@return string? why not
function Instance:await_ready(timeout_s)
  local started_s = system.now()
  while true do
    local status, waited_s = self.address:ask(self.ready), system.now() - started_s
    system.raise_if_interrupted()
    if self.keeper:status() == 0 then
      return "exited with 0 before it was ready; it must stay in the foreground"
    end
    if self:ending() then return self:ending() .. " before it was ready" end
    if self:is_ready(status) then
      self.startup_s = round.seconds(waited_s)
      return nil
    elseif waited_s > timeout_s then
      local url = self.address:origin() .. (self.ready or "/health")
      return ("was not ready within %s: %s %s"):format(
        units.duration(timeout_s),
        url,
        status and "answers " .. status or "does not answer"
      )
    end
    system.sleep(math.min(0.01 + waited_s / 50, SLOWEST_POLL_S))
  end
end

---Sets `failure` if the server has died. One that is dying closes its port, or answers 503, before it exits.
---@param suspect boolean requests have failed
function Instance:examine(suspect)
  local function is_down()
    local status, busy = self.address:ask(self.ready)
    return not (busy or self:is_ready(status) or system.interrupted())
  end
  local deadline_s = system.now() + DYING_S
  while suspect and not self:ending() and system.now() < deadline_s do
    suspect = is_down()
    if suspect then system.sleep(0.05) end
  end
  if self:ending() or suspect then
    self.failure = self:failure_of((self:ending() or "stopped answering") .. " during the run")
  end
end

---Returns when all of its processes are gone, so that the next server finds the port and the GPU free.
function Instance:stop()
  self.keeper:stop(STOP_S)
  self.keeper:close()
end

function Instance:close()
  self:stop()
  self.log:close()
end

local M = {}

---@param address ServerAddress
---@param holder string
local function refuse_taken(address, holder)
  errors.raise(
    errors.EXIT.probe,
    "%s is taken by %s: stop that, or write {port} in the server's command for a free port",
    address:origin(),
    holder
  )
end

---@param failure ServerFailure
---@return benchlua.Error
function M.error_of(failure)
  local tail = failure.log[1] and "\nIts log ends with:\n  " .. table.concat(failure.log, "\n  ") or ""
  return errors.new(errors.EXIT.probe, "the server " .. failure.message .. tail)
end

---@param command ServerCommand
---@param address ServerAddress
---@param ready? string a path in place of /health
---@return ServerInstance
function M.start(command, address, ready)
  local self =
    setmetatable({ ready = ready, address = address, line = secrets.redact(command.line) }, Instance)
  if self.address:ask(self.ready) then refuse_taken(self.address, "another server") end
  log.note("starting the server: %s", self.line)
  self.log = logs.new()
  local keeper, why = process.start_server(command.words, command.env, self.log.path)
  self.keeper = keeper or errors.raise(errors.EXIT.probe, "cannot start the server: %s", why)
  return self
end

---Sets `startup_s` or `failure`.
---@param timeout_s number
function Instance:wait(timeout_s)
  local why = self:await_ready(timeout_s)
  if why then
    self.failure = self:failure_of(why)
    return self:stop()
  end
  -- Another server may have taken the port while ours was loading its model.
  local stranger = self.address:held_by_other(self.keeper.id)
  if stranger then refuse_taken(self.address, stranger) end
  log.note("the server was ready after %s", units.duration(self.startup_s))
end

return M
