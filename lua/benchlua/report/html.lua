-- Writes report.html: one file that needs no network.
local collector = require("benchlua.report.collector")
local folder = require("benchlua.results.folder")
local fs = require("benchlua.native.fs")
local interpreted = require("benchlua.util.interpreted")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")

local html = {}

---An observer that gathers a run's charts as its records pass by.
html.collector = collector.new

---@param dir string a run folder
---@param summary table
---@param run table run.json
---@param gathered? report.Collector default: read from the folder
function html.write(dir, summary, run, gathered)
  if not gathered then
    gathered = collector.new()
    require("benchlua.results.read").summarize(dir, nil, gathered)
  end
  local page = interpreted(function()
    return require("benchlua.report.page.run")(summary, run, gathered)
  end)
  folder.write(dir, "report.html", page)
end

---The folders of a study's runs that are still there.
---@param dir string
---@param study table
---@param side? string only those of this side
---@return string[]
local function run_folders(dir, study, side)
  return lists.map(side and lists.where(study.points, "side", side) or study.points, function(point)
    local path = point.dir and (point.dir:sub(1, 1) == "/" and point.dir or paths.join(dir, point.dir))
    if not path or fs.stat(path) then return path end
    log.warn_once(path, "%s is gone, so the report has only its summary", path)
  end)
end

---@param dir string the study's folder
---@param study table its summary
---@param axes? { x: string?, y: string? } figures or varied names for the first chart
function html.write_study(dir, study, axes)
  local first = run_folders(dir, study)[1]
  local run = first and require("benchlua.results.read").open(first).run
  local sides = study.sides
    and { a = collector.read(run_folders(dir, study, "a")), b = collector.read(run_folders(dir, study, "b")) }
  local page = sides and require("benchlua.report.page.comparison")(study, run, sides)
    or require("benchlua.report.page.study")(study, run, axes or {})
  folder.write(dir, "report.html", page)
end

return html
