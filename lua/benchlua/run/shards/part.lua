-- Runs one shard in this process, in step with the others.
local errors = require("benchlua.util.errors")
local paths = require("benchlua.util.paths")
local lifecycle = require("benchlua.run.lifecycle")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")

local part = {}

---@param scenario Scenario
---@param given RunOptions
---@param meeting Rendezvous
---@param index integer
---@return RunResult? result
---@return benchlua.Error? failure if nothing came to be measured
function part.run(scenario, given, meeting, index)
  local options = tables.copy(given)
  options.shard, options.out =
    { index = index, count = meeting.count }, paths.join(meeting.dir, "shard-" .. index)
  if not options.start_at then
    function options.on_ready(run)
      return meeting:agree_on_start(index, run)
    end
  end
  local ran, result = xpcall(lifecycle.run, errors.explain, scenario, options)
  local failure = not ran and result or result.failure --[[@as benchlua.Error?]]
  meeting:leave(index, {
    code = failure and failure.code or result.exit_code,
    message = failure and secrets.redact(failure.cause or failure.message),
  })
  if ran then return result end
  return nil, failure
end

return part
