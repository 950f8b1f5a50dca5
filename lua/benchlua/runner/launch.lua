-- Runs a scenario's file as the command line asks.
local load = require("benchlua.runner.load")
local tables = require("benchlua.util.tables")

local launch = {}

---@param path string
---@param overrides Overrides
---@param given LaunchOptions
---@return RunResult
function launch.file(path, overrides, given)
  local scenario, options = load.file(path, overrides), tables.copy(given)
  if options.mock then
    options.mock_url = require("benchlua.runner.mock").start(scenario.mock, options.mock)
  end
  return require("benchlua.runner.run").run(scenario, options)
end

return launch
