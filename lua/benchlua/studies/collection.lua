-- Any stored result as a list of settings, each with its runs: what `compare` and `trend` set side by side.
local fs = require("benchlua.native.fs")
local lists = require("benchlua.util.lists")
local paths = require("benchlua.util.paths")
local points = require("benchlua.studies.points")
local stored = require("benchlua.results.stored")
local studies = require("benchlua.studies.study")
local tables = require("benchlua.util.tables")
local vllm_file = require("benchlua.results.vllm_file")

local M = {}

---@class StoredSetting: StoredRun[]
---@field params table<string, any>
---@field label string empty for a result that varies nothing

---@class Collection
---@field over string[]
---@field settings StoredSetting[]

---Several results in one file are told apart by their load.
---@param path string
---@param summaries table[]
---@return StoredRun[]
---@return string[] over
local function vllm_runs(path, summaries)
  local runs, over = {}, {}
  for i, summary in ipairs(summaries) do
    runs[i] = { dir = path, summary = summary, has_records = false, params = {} }
  end
  for _, pace in ipairs({ { "concurrency", "concurrency" }, { "rate", "asked_per_s" } }) do
    local varies = false
    for _, summary in ipairs(summaries) do
      varies = varies or summary.load[pace[2]] ~= summaries[1].load[pace[2]]
    end
    over[#over + 1] = varies and pace[1] or nil
    for _, run in ipairs(varies and runs or {}) do
      run.params[pace[1]] = run.summary.load[pace[2]]
    end
  end
  return runs, over
end

---@param path string
---@return table[]? summaries if it is a result file of `vllm bench serve`, or the folder of one of its sweep's points
local function vllm_results(path)
  local is_folder = (fs.stat(path) or {}).kind == "directory"
  return vllm_file.read(is_folder and paths.join(path, "summary.json") or path)
end

---@param path string a folder, a summary.json, or a result file of `vllm bench serve`
---@return string "run", "vllm" or a study's kind
function M.kind(path)
  return vllm_results(path) and "vllm" or stored.kind(path)
end

---@param path string
---@param wanted Figure[]
---@return Collection
function M.load(path, wanted)
  local summaries = vllm_results(path)
  local runs, over
  if summaries then
    runs, over = vllm_runs(path, summaries)
  else
    runs, over = stored.load_any(path, wanted)
  end
  return { over = over, settings = points.by_setting(runs, over) }
end

---@param run StoredRun
---@param trial table what tells it from the others, without its seed
---@return StudyPoint
function M.point(run, trial)
  local point = points.new(tables.union(trial, { seed = run.seed }), fs.absolute(run.dir), run.summary)
  if not run.has_records then point.dir = nil end
  return point
end

---@param kind "compare"|"trend"
---@param name string
---@param collections Collection[]
---@param sources string[] the name of each
---@return table study of all their runs, which varies `source` and each name that any of them varies
function M.study(kind, name, collections, sources)
  local list, over, mock = {}, { "source" }, false
  for i, collection in ipairs(collections) do
    lists.append(over, collection.over)
    for _, run in ipairs(lists.flatten(collection.settings)) do
      list[#list + 1] = M.point(run, { params = tables.merge(run.params or {}, { source = sources[i] }) })
      mock = mock or run.summary.mock == true
    end
  end
  return studies.summary({ kind = kind, name = name, mock = mock, over = lists.unique(over) }, list)
end

return M
