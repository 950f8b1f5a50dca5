-- Earlier results, as a baseline or as one side of a comparison: a run, the runs of `--repeat`, or
-- just their summary.json, which is small enough to keep in a repository.
local documents = require("benchlua.results.documents")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")
local read = require("benchlua.results.read")

local M = {}

---@class StoredRun
---@field dir string
---@field summary table
---@field has_records boolean
---@field seed? integer of a study's run
---@field params? table<string, any>

---@param summary any
---@return boolean
function M.is_run_summary(summary)
  if type(summary) ~= "table" then return false end
  for _, key in ipairs({ "verdict", "requests", "metrics", "throughput", "thresholds", "load", "warnings" }) do
    if type(summary[key]) ~= "table" then return false end
  end
  for _, result in ipairs(summary.thresholds) do
    if not (type(result) == "table" and figures.parse(tostring(result.figure))) then return false end
  end
  if type(summary.targets or {}) ~= "table" then return false end
  return type(summary.verdict.reasons) == "table" and type(summary.requests.ok) == "number"
end

---A study names its points by folders directly inside its own; any other path is not followed.
---@param dir string the study's folder
---@param point table
---@return string?
function M.point_dir(dir, point)
  local name = type(point.dir) == "string" and point.dir:match("^[%w][%w_.,=+-]*$")
  return name and paths.join(dir, name) or nil
end

---@param dir string?
---@param summary any what is known without the records
---@param source string where that came from
---@param wanted Figure[]
---@return StoredRun
local function load_run(dir, summary, source, wanted)
  if dir and read.has_records(dir) then
    return { dir = dir, summary = read.summarize(dir, wanted), has_records = true }
  end
  if not M.is_run_summary(summary) then
    errors.usage("%s holds no results: give a run's folder, a --repeat folder, or their summary.json", source)
  end
  return { dir = dir or source, summary = summary, has_records = false }
end

---@param path string a folder, or a summary.json
---@return string? dir
---@return table? summary nil for a run with its raw records
local function locate(path)
  local info = fs.stat(path)
  if not info then errors.usage("there is no folder %s", path) end
  local dir = info and info.kind == "directory" and path or nil
  if not dir and paths.basename(path) == "summary.json" then dir = paths.dirname(path) end
  if dir and read.has_records(dir) then return dir end
  return dir, documents.read(dir and paths.join(dir, "summary.json") or path)
end

---@param path string a folder, or a summary.json
---@return string "run", or the kind of study
function M.kind(path)
  local _, summary = locate(path)
  return summary and summary.kind and tostring(summary.kind) or "run"
end

---@param path string a folder, or a summary.json, of a run or of any study
---@param wanted Figure[] figures to work out from the raw records, where there are any
---@return StoredRun[]
---@return string[] over the names that it varies
function M.load_any(path, wanted)
  local dir, summary = locate(path)
  if not summary or not summary.kind then return { load_run(dir, summary, path, wanted) }, {} end
  local runs, over = {}, { summary.sides and "side" or nil }
  for _, name in ipairs(type(summary.over) == "table" and summary.over or {}) do
    over[#over + 1] = tostring(name)
  end
  for i, point in ipairs(type(summary.points) == "table" and summary.points or {}) do
    point = type(point) == "table" and point or {}
    runs[i] = load_run(dir and M.point_dir(dir, point), point.summary, path, wanted)
    runs[i].seed, runs[i].params = tonumber(point.seed), type(point.params) == "table" and point.params or {}
    runs[i].params.side = runs[i].params.side or point.side
  end
  if #runs == 0 then errors.usage("%s holds no finished run", path) end
  return runs, over
end

---@param path string a folder, or a summary.json, of a run or of `--repeat`
---@param wanted Figure[]
---@return StoredRun[]
function M.load(path, wanted)
  local kind = M.kind(path)
  if kind ~= "run" and kind ~= "repeat" then
    errors.usage("%s holds a %s: give the folder of one of its runs", path, kind)
  end
  return (M.load_any(path, wanted))
end

---Makes the quantities of earlier results known as figures, before a flag that names them is read.
---@param path string a folder, or a summary.json
function M.learn_figures(path)
  local is_file = (fs.stat(path) or {}).kind == "file"
  if not documents.read(is_file and path or paths.join(path, "summary.json")) then
    documents.read(paths.join(path, "run.json"))
  end
end

---Why a run's figures cannot be set against another's, and the exit code that goes with it.
---@param stored StoredRun
---@param precise Figure[] an INVALID run will do if its noise has bounds, and has not moved these
---@return string? why
---@return integer? code
function M.unfit(stored, precise)
  local summary = stored.summary
  local trusted = summary.verdict.valid or type(summary.bounds) == "table"
  for _, figure in ipairs(precise) do
    trusted = trusted and figures.is_precise(summary, figure)
  end
  if not trusted then
    return ("%s is INVALID. %s"):format(stored.dir, summary.verdict.reasons[1] or ""), errors.EXIT.invalid
  elseif not summary.complete then
    return ("%s is incomplete (%s)"):format(stored.dir, summary.incomplete_reason), errors.EXIT.usage
  elseif summary.requests.ok == 0 then
    return ("no request succeeded in %s"):format(stored.dir), errors.EXIT.usage
  end
  return nil
end

return M
