-- `benchlua report DIR`: rebuilds summary.json and report.html from the raw records, and exports them.
local folder = require("benchlua.results.folder")
local log = require("benchlua.util.log")
local outcome = require("benchlua.metrics.outcome")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local read = require("benchlua.results.read")

local parser = parsers.new(
  "report",
  "Rebuild summary.json and report.html from the raw records of a run or a study, also after a crash. "
    .. "DIR/shard-I folders are merged into one run."
)
parser:argument("dir", "The folder of a run, of its shards, or of a study."):argname("DIR")
parser:flag("--strict", "Exit 4 if the run is INVALID, even without thresholds.")
outputs.add(parser, { axes = true })

local M = { parser = parser }

---@param args table
---@return integer exit_code
local function report_run(args)
  -- Every record is garbage at once, and little else is held.
  collectgarbage("setpause", 400)
  local html = require("benchlua.report.html")
  local charts = html.collector()
  local summary, run = read.summarize(args.dir, nil, charts)
  if args.x or args.y then log.warn("--x and --y choose the chart of a study, and this is one run") end
  outputs.run(args, args.dir, summary, run)
  folder.write_json(args.dir, "summary.json", summary)
  html.write(args.dir, summary, run, charts)
  local lacks_shards = run.shards and #run.shards.missing > 0
  return outcome.exit_code(summary, args.strict or run.strict or lacks_shards)
end

---@param args table
---@return integer exit_code
function M.main(args)
  outputs.prepare(args)
  local result = require("benchlua.studies.rebuild").study(args.dir, args.strict)
  if not result then return report_run(args) end
  local axes = outputs.axes(args, result.study.over)
  local exit_code = require("benchlua.cli.study").deliver(args, result)
  require("benchlua.studies.archive").write(args.dir, result.study, axes)
  return exit_code
end

return M
