-- `benchlua run URL|SCENARIO.lua`.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local presets = require("benchlua.cli.shortcut.presets")
local runs = require("benchlua.run")
local study = require("benchlua.cli.study")

local parser = parsers.new(
  "run",
  "Measure a server, given its URL or a scenario. A list of values for --concurrency, --rate, --input or "
    .. "--output, such as 1,2,4, makes a sweep."
)
options.add(parser)
parsers.add(parser, "With --repeat or a list", study.FLAGS)
outputs.add(parser, { load = true })

local M = { parser = parser }

---@param args table
---@return integer exit_code
function M.main(args)
  args.over = {}
  if options.take_lists(args) then return require("benchlua.cli.sweep").main(args) end
  local overrides, given = options.read(args)
  if (given.repeats or 1) > 1 then
    local job = { overrides = overrides, options = given }
    function job.prepare()
      return overrides
    end
    return study.conduct(args, job, { kind = "repeat", over = {} }, { { params = {} } })
  end
  if args.resume then
    errors.usage("--resume goes on from the finished runs of a study: it needs --repeat")
  end
  if args.retries then errors.usage("--retries makes the runs of a study again: it needs --repeat") end
  if given.dry_run then
    given.mock_url = given.mock and "http://mock"
    local scenario = require("benchlua.run.scenario_file").file(args.scenario, overrides)
    require("benchlua.run.dry_run")(scenario, given)
    return 0
  end
  given.observers = outputs.prepare(args)
  local is_first_look = args.scenario == presets.DEFAULT and not (overrides.params or args.prompts)
  local result = runs.file(args.scenario, overrides, given)
  if not result.partial then
    local never_ran = result.summary.server_failure and result.summary.requests.sent == 0
    if never_ran then
      outputs.never_ran(args, result.summary, result.run)
    else
      outputs.run(args, result.dir, result.summary, result.run)
    end
    log.note("results: %s", result.dir)
  end
  if result.failure then log.error(result.failure.message) end
  if is_first_look and result.exit_code == 0 and not (overrides.rate or overrides.concurrency) then
    log.note("That was one user. For more, add --concurrency 1,4,16 or --rate 1,2,4.")
  end
  return result.exit_code
end

return M
