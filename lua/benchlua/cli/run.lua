-- `benchlua run SCENARIO.lua`.
local log = require("benchlua.util.log")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")

local M = {}

---@return any
function M.parser()
  local parser = parsers.new("run", "Measure a server with a scenario.")
  options.add(parser)
  outputs.add(parser, { load = true, requests = true })
  return parser
end

---@param argv string[]
---@return integer exit_code
function M.main(argv)
  local args = M.parser():parse(argv)
  local overrides, given = options.read(args, { "run", unpack(argv) })
  if given.dry_run then
    given.mock_url = given.mock and "http://mock"
    require("benchlua.runner.dry_run")(require("benchlua.runner.load").file(args.scenario, overrides), given)
    return 0
  end
  given.observers = outputs.prepare(args)
  local result = require("benchlua.runner.launch").file(args.scenario, overrides, given)
  outputs.run(args, result.dir, result.summary, result.run)
  log.note("results: %s", result.dir)
  if result.failure then log.error(result.failure.message) end
  return result.exit_code
end

return M
