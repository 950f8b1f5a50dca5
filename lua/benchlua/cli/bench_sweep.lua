-- The flags of `benchlua bench sweep serve`, which are vLLM's.
local errors = require("benchlua.util.errors")
local parsers = require("benchlua.cli.parser")
local servers = require("benchlua.api.server")
local shell = require("benchlua.util.shell")
local text = require("benchlua.util.text")

local M = {}

M.SUMMARY = "Run `bench serve` under many server settings, as `vllm bench sweep serve` does."

-- stylua: ignore
local OPTIONS = {
  { "--serve-cmd", "'COMMAND'", "Starts the server: vllm serve ..." },
  { "--bench-cmd", "'COMMAND'", "The benchmark: vllm bench serve ... It runs as benchlua's." },
  { "--after-bench-cmd", "'COMMAND'", "Run this after each benchmark, in place of resetting vLLM's caches." },
  { "--serve-params", "FILE", "The server's settings: a JSON list of objects, or an object of named ones." },
  { "--bench-params", "FILE", "The benchmark's settings, likewise. Each meets each of the server's." },
  { "--link-vars", "A=B,...", "Keep only the pairs in which the server's A equals the benchmark's B." },
  { "--num-runs", "N", "Runs of each pair. Default: 3." },
  { "--warmup-num-prompts", "N", "Prompts in an unmeasured run before each pair. Default: 0." },
  { "--server-ready-timeout", "SECONDS", "Default: 300." },
  { "--output-dir -o", "DIR", "Default: results." },
  { "--experiment-name -e", "NAME", "The folder within it. Default: the time." },
  { "--show-stdout", false, "Print the server's log after each run." },
  { "--continue-on-error", false, "Note a run that fails, and go on." },
  { "--dry-run", false, "Print the commands, and run none." },
  { "--resume", false, "Make only the runs that the experiment's folder lacks." },
}

local COUNTS = {
  num_runs = { least = 1, default = 3 },
  warmup_num_prompts = { least = 0, default = 0 },
  server_ready_timeout = { least = 1, default = 300 },
}

---@param argv string[] the words after `sweep`
---@return table args
local function parse(argv)
  local parser, words = parsers.new("bench sweep", M.SUMMARY), {}
  parser:usage("Usage: benchlua bench sweep serve --serve-cmd 'COMMAND' --bench-cmd 'COMMAND' [OPTIONS]")
  parsers.add(parser, false, OPTIONS)
  for i = argv[1] == "serve" and 2 or 1, #argv do
    words[#words + 1] = argv[i]:gsub("^%-%-[%w_-]+", function(flag)
      return (flag:gsub("_", "-"))
    end)
  end
  if argv[1] ~= "serve" and argv[1] ~= "--help" and argv[1] ~= "-h" then
    errors.usage(
      "of vLLM's sweeps, only `bench sweep serve` is here. `benchlua sweep` and `search` vary the load, and draw the charts"
    )
  end
  return parser:parse(words)
end

---@param args table
---@param name string
---@return string[] words
local function command_of(args, name)
  local flag = text.flag(name)
  local words = shell.split(args[name] or "") or errors.usage("%s has a quote that is not closed", flag)
  if not words[1] then errors.usage("%s needs a command", flag) end
  servers.note_secrets(words)
  return words
end

---@param argv string[] the words after `sweep`
---@return integer exit_code
function M.main(argv)
  local args = parse(argv)
  args.command, args.output_dir = { "benchlua", "bench", "sweep", unpack(argv) }, args.output_dir or "results"
  args.serve_cmd = command_of(args, "serve_cmd")
  args.after_bench_cmd = args.after_bench_cmd and command_of(args, "after_bench_cmd")
  local bench = command_of(args, "bench_cmd")
  for i = #bench, 1, -1 do
    if bench[i] == "bench" and bench[i + 1] == "serve" then args.bench_flags = { unpack(bench, i + 2) } end
  end
  if not args.bench_flags then
    errors.usage("--bench-cmd must be `vllm bench serve ...` or `benchlua bench serve ...`")
  end
  for name, rule in pairs(COUNTS) do
    args[name] = parsers.whole_number(name:gsub("_", "-"), args[name], rule.least) or rule.default
  end
  local links = {}
  for link in (args.link_vars or ""):gmatch("[^,]+") do
    links[#links + 1] = { link:match("^%s*([^=%s]+)%s*=%s*([^=%s]+)%s*$") }
    if not links[#links][1] then
      errors.usage("--link-vars needs pairs such as max_num_seqs=max_concurrency, not `%s`", link)
    end
  end
  args.link_vars = links
  return require("benchlua.vllm.sweep")(args)
end

return M
