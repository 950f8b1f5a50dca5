-- `benchlua trend DIR`.
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

local parser =
  parsers.new("trend", "Draw the results in a folder over time, and name the run where a figure shifted.")
parser
  :argument("dir", "The folder that holds the runs, sweeps or result files of `vllm bench serve`.")
  :argname("DIR")
parsers.add(parser, "Trend", {
  { "--last", "N", "Use only the latest N results." },
  { "--out", "DIR", "Where summary.json and report.html go. Default: results/TIME-trend." },
}, study.COMPARISON_FLAGS)
outputs.add(parser, {})

local M = { parser = parser }

---@param args table
---@return integer exit_code
function M.main(args)
  outputs.prepare(args)
  local result = require("benchlua.studies.trend").folder(args.dir, study.comparison_settings(args))
  study.save(args, result)
  return study.deliver(args, result)
end

return M
