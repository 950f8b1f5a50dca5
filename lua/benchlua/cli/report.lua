-- `benchlua report DIR`: rebuilds summary.json and report.html from a run's raw records.
local console = require("benchlua.report.console")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local outcome = require("benchlua.metrics.outcome")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local read = require("benchlua.results.read")

local M = {}

---@return any
function M.parser()
  local parser = parsers.new(
    "report",
    "Rebuild summary.json and report.html from a run's raw records, also after a crash. "
      .. "DIR/shard-I folders are merged into one run."
  )
  parser:argument("dir", "The folder of a run, of its shards, or of a study."):argname("DIR")
  parser:flag("--strict", "Exit 4 if the run is INVALID, even without thresholds.")
  return parser
end

---@param argv string[]
---@return integer exit_code
function M.main(argv)
  local args = M.parser():parse(argv)
  local summary, run = read.summarize(args.dir)
  log.out(console.summary(summary, run))
  local path = paths.join(args.dir, "summary.json")
  local written, why = fs.write(path, json.pretty(summary) .. "\n")
  if not written then errors.raise(errors.EXIT.write, "cannot write %s: %s", path, why) end
  require("benchlua.report.html").write(args.dir, summary, run)
  local lacks_shards = run.shards and #run.shards.missing > 0
  return outcome.exit_code(summary, args.strict or run.strict or lacks_shards)
end

return M
