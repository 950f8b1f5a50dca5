-- Runs a scenario against the server that it declares. That server is kept for the next run while its command is the same.
local addresses = require("benchlua.run.server.address")
local cleanup = require("benchlua.run.cleanup")
local commands = require("benchlua.run.server.command")
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local instances = require("benchlua.run.server.instance")
local json = require("benchlua.util.json")
local lifecycle = require("benchlua.run.lifecycle")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

---What a run is told of its server.
---@class ServedBy
---@field urls table<string, string> by target
---@field keeper integer a process that lives as long as the server
---@field about { command: string, startup_s: number?, failure: ServerFailure? } for run.json

local server = {}

---@type ServerInstance?, string?
local current, current_setting

local function stop()
  if current then current:close() end
  current = nil
end

---@param scenario Scenario
---@return string setting equal for two scenarios that one server can serve
function server.setting(scenario)
  return scenario.server and commands.of(scenario).line or ""
end

---A command that failed to start is not tried again for the next run, but a server that died is started again.
---@param scenario Scenario
---@param options CommandOptions
---@return ServerInstance
local function instance_for(scenario, options)
  local setting = server.setting(scenario)
  local has_died = current and current.startup_s and (current.failure or current.keeper:status())
  if setting ~= current_setting or has_died then stop() end
  if not current then
    local port = addresses.port_for(scenario)
    local command = commands.of(scenario, port)
    current = instances.start(command, addresses.of(scenario, command.line, port), scenario.server.ready)
    current_setting = setting
    cleanup.add(stop)
    current:wait(options.wait_ready or scenario.server.timeout)
  end
  return current
end

---@param result RunResult
---@param failure ServerFailure
local function add_failure(result, failure)
  local summary, message = result.summary, "the server " .. failure.message
  failure.log = json.array(failure.log)
  result.run.server.failure, summary.server_failure = failure, failure
  summary.complete, summary.incomplete_reason = false, message
  if result.dir then
    folder.write_json(result.dir, "run.json", result.run)
    folder.write_json(result.dir, "summary.json", summary)
  end
  result.failure, result.exit_code = instances.error_of(failure), errors.EXIT.probe
end

---@param instance ServerInstance one that is ready
---@param run fun(): RunResult
---@return RunResult? result nil if the probe failed
---@return ServerFailure? failure
local function attempt(instance, run)
  local ran, result = xpcall(run, errors.explain)
  local raised = not ran and errors.explain(result)
  if raised and raised.code ~= errors.EXIT.probe then error(raised, 0) end
  if not system.interrupted() then instance:examine(not ran or result.summary.requests.failed > 0) end
  if not raised then return result, instance.failure end
  -- The setting may be why the probe failed, as with a context that is too short.
  local refusal =
    text.trim((raised.message:gsub("^the probe of %S+ failed", ""):gsub("%s+", " "):gsub("%.$", "")))
  return nil,
    instance.failure or { message = "failed the first request: " .. refusal, log = (instance.log:tail()) }
end

---A server that fails gives a result too, whose summary has `server_failure`, so that a study can go on.
---@param scenario Scenario
---@param options CommandOptions gains `server`
---@param run fun(): RunResult
---@return RunResult
function server.around(scenario, options, run)
  if options.shard then
    errors.usage("each shard would start a server of its own: start it yourself, and give its URL")
  end
  if options.out and folder.holds_results(options.out) then folder.refuse(options.out) end
  local instance = instance_for(scenario, options)
  local about = { command = instance.line, startup_s = instance.startup_s }
  options.server, options.wait_ready =
    { urls = instance.address.urls, keeper = instance.keeper.id, about = about }, nil
  local result, failure = nil, instance.failure
  if not failure then
    result, failure = attempt(instance, run)
  end
  result = result or lifecycle.not_run(scenario, options, "the server " .. assert(failure).message)
  if failure then add_failure(result, failure) end
  local unwritten = result.dir and instance.log:copy_to(result.dir)
  if unwritten then errors.raise(errors.EXIT.write, "cannot write %s", unwritten) end
  return result
end

return server
