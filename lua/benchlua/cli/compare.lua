-- `benchlua compare A B ...`.
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")

-- stylua: ignore
local FLAGS = {
  { "--out", "DIR", "Where summary.json and report.html go. Default: nowhere for two runs, else results/TIME-compare." },
  { "--allow-unlike", false, "Compare even if the datasets, sessions or loads differ." },
}

local parser = parsers.new(
  "compare",
  "Tell whether each result B is worse than result A. Each is the folder of a run or a study, its summary.json, "
    .. "or a result file of `vllm bench serve`."
)
parser:argument("dir_a", "The result to compare against."):argname("A")
parser:argument("dir_b", "The results under test."):args("+"):argname("B")
parsers.add(parser, "Comparison", FLAGS, study.COMPARISON_FLAGS)
outputs.add(parser, {})

local M = { parser = parser }

---@param args table
---@return integer exit_code
function M.main(args)
  outputs.prepare(args)
  local paths = { args.dir_a, unpack(args.dir_b) }
  local is_pair = #paths == 2
  for _, path in ipairs(paths) do
    local kind = require("benchlua.studies.collection").kind(path)
    is_pair = is_pair and (kind == "run" or kind == "repeat")
    if args.figure[1] and kind ~= "vllm" then require("benchlua.results.stored").learn_figures(path) end
  end
  local settings = study.comparison_settings(args)
  local result = is_pair and require("benchlua.studies.compare").folders(paths[1], paths[2], settings)
    or require("benchlua.studies.many").results(paths, settings)
  if args.out or not is_pair then study.save(args, result) end
  return study.deliver(args, result)
end

return M
