-- The flags that choose what a command prints and exports, and their effects.
local cleanup = require("benchlua.run.cleanup")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local text = require("benchlua.util.text")

local RUN_FILES = require("benchlua.results.folder").RUN_FILES
local STDOUT = "-"
local EXPORTS = { "csv", "markdown", "junit" }
local FILE_FLAGS = { "csv", "markdown", "junit", "requests_csv" }

local FLAGS = {
  { "--quiet -q", false, "Show no progress; warnings and results still come." },
  { "--json", false, "Print summary.json in place of the tables." },
  { "--csv", "FILE", "Write the figures as CSV (- for standard output)." },
  { "--markdown", "FILE", "Write a summary for a pull request (- for standard output)." },
  { "--junit", "FILE", "Write the thresholds as JUnit XML (- for standard output)." },
  {
    "--requests-csv",
    "FILE",
    "Write a CSV row for each request, with a study's parameters (- for standard output).",
  },
}
local AXES = {
  { "--x", "FIGURE", "Across the report's first chart: a figure or a varied name." },
  { "--y", "FIGURE", "Up the report's first chart, such as e2el.p95." },
}
local LISTEN =
  { "--metrics-listen", "ADDR", "Let Prometheus watch at [HOST:]PORT; on loopback unless HOST is given." }

local outputs = {}

---@param parser any
---@param has { load: boolean?, axes: boolean? } whether the command sends load, and may end in curves
function outputs.add(parser, has)
  parsers.add(parser, "Output", FLAGS, has.axes and AXES, has.load and { LISTEN })
end

---@param key string
---@param path string
local function check_destination(key, path)
  local info = fs.stat(path)
  if path == "" or path:sub(-1) == "/" or info and info.kind == "directory" then
    errors.usage("%s %s: name a file, not a folder", text.flag(key), path)
  end
  local folder = paths.dirname(path)
  if lists.contains(RUN_FILES, paths.basename(path)) and fs.stat(paths.join(folder, "run.json")) then
    errors.usage("%s %s would overwrite a run's own file: choose another name", text.flag(key), path)
  end
  while not fs.stat(folder) and folder ~= paths.dirname(folder) do
    folder = paths.dirname(folder)
  end
  if (fs.stat(folder) or {}).kind ~= "directory" then
    errors.usage("%s %s: %s is not a folder", text.flag(key), path, folder)
  end
end

---@type table<string, boolean>
local saved = {}

---@param path string
---@param produce fun(write: fun(chunk: string))
local function save(path, produce)
  saved[path] = true
  if path == STDOUT then return produce(log.out) end
  local made, why = fs.mkdirs(paths.dirname(path))
  if not made then errors.cannot_write(path, (tostring(why):gsub("^.*: ", ""))) end
  fs.stream_to(path, produce)
end

---A gate that could not measure must show as a failed test, and not as no test.
---@param path string
local function report_failure_in(path)
  cleanup.add(function(failure)
    if not failure or saved[path] then return end
    save(path, function(write)
      write(require("benchlua.report.export.junit").failure(failure.message))
    end)
  end)
end

---Refuses, before any load, what could only fail after it. Starts the listener if one is asked for.
---@param args table
---@return report.Observer[] observers for the runner
function outputs.prepare(args)
  local taken = { [STDOUT] = args.json and "--json" or nil }
  for _, key in ipairs(FILE_FLAGS) do
    local path = args[key]
    if path then
      local place = path == STDOUT and path or fs.absolute(path)
      if taken[place] then
        local where = path == STDOUT and "standard output" or path
        errors.usage(
          "%s and %s both write to %s: give each its own file",
          taken[place],
          text.flag(key),
          where
        )
      end
      taken[place] = text.flag(key)
      if path ~= STDOUT then check_destination(key, path) end
    end
  end
  if args.junit then report_failure_in(args.junit) end
  log.quiet = log.quiet or args.quiet or false
  if not args.metrics_listen then return {} end
  local observer, url = require("benchlua.report.expose").listen(args.metrics_listen)
  log.note("metrics for Prometheus: %s", url)
  return { observer }
end

---Refuses an --x or --y that no chart could show.
---@param args table
---@param over string[] the names that the study varies
---@return { x: string?, y: string? }
function outputs.axes(args, over)
  local axes = {}
  for _, key in ipairs({ "x", "y" }) do
    local name = args[key]
    if lists.contains(over, name) then
      axes[key] = name
    elseif name then
      local figure, why = require("benchlua.metrics.figures").parse(name)
      if not figure then errors.usage("--%s %s: %s", key, name, why) end
      axes[key] = figure and figure.name
    end
  end
  return axes
end

---@param args table
---@param kind "run"|"study"
---@param console string
---@param summary table
---@param run? table
local function deliver(args, kind, console, summary, run)
  local prints_export = lists.contains(lists.values(args, FILE_FLAGS), STDOUT)
  if not prints_export then log.out(args.json and json.pretty(summary) .. "\n" or console) end
  for _, key in ipairs(EXPORTS) do
    if args[key] then
      save(args[key], function(write)
        write(require("benchlua.report.export." .. key)[kind](summary, run))
      end)
    end
  end
end

---Prints a run's result and writes its exports.
---@param args table
---@param dir string
---@param summary table
---@param run table run.json
function outputs.run(args, dir, summary, run)
  deliver(args, "run", require("benchlua.report.console").summary(summary, run), summary, run)
  if not args.requests_csv then return end
  local each = require("benchlua.results.read").open(dir).each
  save(args.requests_csv, function(write)
    require("benchlua.report.export.csv").requests({ { summary = summary, each = each } }, {}, write)
  end)
end

---A run whose server never served has no figures to print or export, but CI still needs its test report.
---@param args table
---@param summary table
---@param run table run.json
function outputs.never_ran(args, summary, run)
  if not args.junit then return end
  save(args.junit, function(write)
    write(require("benchlua.report.export.junit").run(summary, run))
  end)
end

---Prints a study's result and writes its exports.
---@param args table
---@param study table its summary
---@param console string the study as a terminal shows it
---@param dir? string its folder
function outputs.study(args, study, console, dir)
  deliver(args, "study", console, study)
  if not args.requests_csv then return end
  local read, runs, labels = require("benchlua.results.read"), {}, { "run", "seed", "side" }
  for _, name in ipairs(study.over) do
    labels[#labels + 1] = "param." .. name
  end
  for number, point in ipairs(study.points) do
    local folder = point.dir
      and (point.dir:sub(1, 1) == "/" and point.dir or paths.join(dir or ".", point.dir))
    if folder and read.has_records(folder) then
      local values = { number, point.seed, point.side }
      for i, name in ipairs(study.over) do
        values[#labels - #study.over + i] = point.params[name]
      end
      runs[#runs + 1] = { summary = point.summary, each = read.open(folder).each, labels = values }
    elseif point.summary.requests.sent > 0 then
      log.warn("--requests-csv leaves out run %d, which has no raw records", number)
    end
  end
  save(args.requests_csv, function(write)
    require("benchlua.report.export.csv").requests(runs, labels, write)
  end)
end

return outputs
