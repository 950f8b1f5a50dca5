-- The child process of --workers. Its orders come over the socket that is also its standard error, so
-- that no key is ever in a file or on a command line. Its progress goes back the same way.
local buffer = require("string.buffer")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local process = require("benchlua.native.process")
local system = require("benchlua.native.system")

local STDERR = 2
-- stylua: ignore
local PASSED_ON = {
  "seed", "salt", "strict", "baseline", "mock_url", "fresh_opening", "wait_ready", "start_at", "command",
  "shard_timeout", "one_machine",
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
  local loaded, scenario = xpcall(
    require("benchlua.run.scenario_file").file,
    errors.explain,
    orders.path,
    orders.overrides,
    orders.source
  )
  if not loaded then
    local failure = errors.explain(scenario)
    meeting:leave(
      orders.index,
      { code = failure.code, message = require("benchlua.util.secrets").redact(failure.message) }
    )
    return failure.code
  end
  -- Until it has left its note, so that Ctrl-C is never taken for a death.
  system.defer_interrupts(true)
  local result, failure = require("benchlua.run.shards.part").run(scenario, options, meeting, orders.index)
  return result and result.exit_code or assert(failure).code
end

return worker
