-- Runs a scenario's file as the command line asks: with the mock, its own server or neither, alone or in shards.
local scenario_file = require("benchlua.run.scenario_file")
local tables = require("benchlua.util.tables")

local M = {}

---With workers or shards, the result is that of them all, unless it says `partial`.
---@param path string
---@param overrides Overrides
---@param given CommandOptions
---@param adapt? fun(scenario: Scenario) changes it in this process, and so not for workers
---@return RunResult
function M.file(path, overrides, given, adapt)
  local scenario, options = scenario_file.file(path, overrides), tables.copy(given)
  if adapt then adapt(scenario) end
  if options.mock then options.mock_url = require("benchlua.run.mock").start(scenario.mock, options.mock) end
  local function run_with(fitted)
    local made = fitted == overrides and scenario or scenario_file.file(path, fitted)
    if options.shard or (options.workers or 1) > 1 then
      return require("benchlua.run.shards.split").run(path, made, options)
    end
    return require("benchlua.run.lifecycle").run(made, options)
  end
  local function run()
    return options.short_context and options.short_context:fit(overrides, run_with) or run_with(overrides)
  end
  if scenario.server and not options.mock then
    return require("benchlua.run.server").around(scenario, options, run)
  end
  return run()
end

return M
