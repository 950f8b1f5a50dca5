-- `benchlua explain DIR`: says why a stored run was slow. It changes nothing in DIR.
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local read = require("benchlua.results.read")

local parser = parsers.new(
  "explain",
  "Say what made a stored run slow, with the evidence and what to try, and what the engine's steps cost."
)
parser:argument("dir", "The folder of a run, or of its shards."):argname("DIR")
parser:option("--out", "Also write summary.json and report.html to this folder."):argname("DIR")
parser:flag("--json", "Print summary.json in place of the sentences.")
parser:flag("--quiet -q", "Print no notes; warnings and results still come.")

local M = { parser = parser }

---@param args table
---@return integer exit_code
function M.main(args)
  log.quiet = log.quiet or args.quiet or false
  if fs.stat(paths.join(args.dir, "study.json")) then
    errors.usage(
      "%s holds several runs: give the folder of one, or see `benchlua report %s`",
      args.dir,
      args.dir
    )
  end
  read.open(args.dir)
  if not read.has_records(args.dir) then
    errors.usage("%s has no requests.jsonl, from which the explanation is made", args.dir)
  end
  local html = require("benchlua.report.html")
  local out = args.out and folder.claim(args.out, "explain")
  local charts = out and html.collector()
  local summary, run = read.summarize(args.dir, nil, charts)
  local console = require("benchlua.report.console")
  log.out(args.json and json.pretty(summary) .. "\n" or console.explanation(summary, run))
  if out then
    folder.write_json(out, "summary.json", summary)
    html.write(out, summary, run, charts)
    log.note("results: %s", out)
  end
  return errors.EXIT.ok
end

return M
