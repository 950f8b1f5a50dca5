-- `benchlua trend DIR`.
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

local M = {}

---@return any
function M.parser()
  local parser =
    parsers.new("trend", "Draw the results in a folder over time, and name the run where a figure shifted.")
  parser
    :argument("dir", "The folder that holds the runs, sweeps or result files of `vllm bench serve`.")
    :argname("DIR")
  parser:group(
    "Trend",
    parser:option("--last", "Use only the latest N results."):argname("N"),
    parser
      :option("--out", "Where summary.json and report.html go. Default: results/TIME-trend.")
      :argname("DIR"),
    study.comparison_options(parser)
  )
  outputs.add(parser, {})
  return parser
end

---@param argv string[]
---@return integer exit_code
function M.main(argv)
  local args = M.parser():parse(argv)
  outputs.prepare(args)
  local result = require("benchlua.studies.trend").folder(args.dir, {
    last = parsers.whole_number("last", args.last, 1),
    tolerance = study.share("tolerance", args.tolerance, 0),
    figures = study.figures(args.figure),
  })
  result.dir = require("benchlua.results.folder").claim(args.out, "trend")
  require("benchlua.studies.archive").write(result.dir, result.study)
  return study.deliver(args, result)
end

return M
