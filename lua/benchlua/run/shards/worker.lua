-- Runs one shard, in this process or as a child of --workers. A child's orders come over the socket that is also
-- its standard error, so that no key is ever in a file or on a command line. Its progress goes back the same way.
local buffer = require("string.buffer")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local lifecycle = require("benchlua.run.lifecycle")
local paths = require("benchlua.util.paths")
local process = require("benchlua.native.process")
local system = require("benchlua.native.system")

local STDERR = 2
-- stylua: ignore
local PASSED_ON = {
  "seed", "salt", "strict", "baseline", "mock_url", "fresh_opening", "wait_ready", "start_at", "command",
  "shard_timeout", "one_machine", "server", "keep",
}

local worker = {}

---What follows it on a line of a worker's standard error is progress, and not for the user.
worker.PROGRESS_MARK = "\1progress "

---@param path string the scenario's
---@param scenario Scenario
---@param options CommandOptions
---@param meeting Rendezvous
---@param index integer
---@return string
function worker.orders(path, scenario, options, meeting, index)
  local passed = { quiet = true, trace_http = index == 0 and options.trace_http }
  for _, name in ipairs(PASSED_ON) do
    passed[name] = options[name]
  end
  return buffer.encode({
    path = path,
    source = scenario.source,
    overrides = scenario.overrides,
    options = passed,
    dir = meeting.dir,
    count = meeting.count,
    index = index,
  })
end

---Runs a shard in step with the others, and tells them how it ended.
---@param scenario fun(): Scenario
---@param options CommandOptions it gains the shard's
---@param meeting Rendezvous
---@param index integer
---@return RunResult? result nil if nothing came to be measured
---@return benchlua.Error? failure
function worker.run(scenario, options, meeting, index)
  options.shard, options.out =
    { index = index, count = meeting.count }, paths.join(meeting.dir, "shard-" .. index)
  if not options.start_at then
    function options.on_ready(run)
      return meeting:agree_on_start(index, run)
    end
  end
  local ran, result = xpcall(function()
    return lifecycle.run(scenario(), options)
  end, errors.explain)
  local failure = not ran and result or result.failure --[[@as benchlua.Error?]]
  meeting:leave(
    index,
    failure and failure.code or result.exit_code,
    failure and (failure.cause or failure.message),
    failure and failure.kind
  )
  return ran and result or nil, failure
end

---@param progress report.Progress
local function tell_progress(_, progress)
  if system.writable(STDERR) then io.stderr:write(worker.PROGRESS_MARK .. json.encode(progress) .. "\n") end
end

---@return integer exit_code
function worker.main()
  local decoded, orders = pcall(buffer.decode, process.read_orders())
  if not decoded or type(orders) ~= "table" then
    errors.usage("benchlua starts its own workers: use --workers")
  end
  ---@cast orders table
  local options = orders.options
  options.observers = { { tick = tell_progress } }
  local meeting = require("benchlua.run.shards.rendezvous").new(orders.dir, orders.count, options)
  local function scenario()
    return require("benchlua.run.scenario_file").file(orders.path, orders.overrides, orders.source)
  end
  -- Until it has left its note, so that Ctrl-C is never taken for a death.
  system.defer_interrupts(true)
  local result, failure = worker.run(scenario, options, meeting, orders.index)
  return result and result.exit_code or assert(failure).code
end

return worker
