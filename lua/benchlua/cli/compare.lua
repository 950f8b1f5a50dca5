-- `benchlua compare DIR_A DIR_B`.
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

local M = {}

---@return any
function M.parser()
  local parser = parsers.new(
    "compare",
    "Tell whether result B is worse than result A. Each is a run's folder, a --repeat folder, or its summary.json."
  )
  parser:argument("dir_a", "The result to compare against."):argname("DIR_A")
  parser:argument("dir_b", "The result under test."):argname("DIR_B")
  parser:group(
    "Comparison",
    parser:option("--out", "Also write summary.json and report.html into this folder."):argname("DIR"),
    parser:flag("--allow-unlike", "Compare even if the datasets, sessions or loads differ."),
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
  for _, path in ipairs(args.figure[1] and { args.dir_a, args.dir_b } or {}) do
    require("benchlua.results.stored").learn_figures(path)
  end
  local result = require("benchlua.studies.compare").folders(args.dir_a, args.dir_b, {
    tolerance = study.share("tolerance", args.tolerance, 0),
    figures = study.figures(args.figure),
    allow_unlike = args.allow_unlike,
  })
  if args.out then
    result.dir = require("benchlua.results.folder").claim(args.out, "compare")
    require("benchlua.studies.archive").write(result.dir, result.study)
  end
  return study.deliver(args, result)
end

return M
