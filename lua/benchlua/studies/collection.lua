-- Any stored result as a list of settings, each with its runs: what `compare` and `trend` set side by side.
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local paths = require("benchlua.util.paths")
local points = require("benchlua.studies.points")
local stored = require("benchlua.results.stored")
local study_digest = require("benchlua.report.study_digest")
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
  local settings, by_label = {}, {}
  for _, run in ipairs(runs) do
    local label = study_digest.label(run.params or {}, over)
    if not by_label[label] then
      by_label[label] = { params = run.params or {}, label = label }
      settings[#settings + 1] = by_label[label]
    end
    table.insert(by_label[label], run)
  end
  return { over = over, settings = settings }
end

---@param run StoredRun
---@param source string the name of what it came from
---@return StudyPoint
function M.point(run, source)
  local trial = { params = tables.merge(run.params or {}, { source = source }), seed = run.seed }
  local point = points.new(trial, fs.absolute(run.dir), run.summary)
  if not run.has_records then point.dir = nil end
  return point
end

---@param collections Collection[]
---@return string[] "source", and each name that any of them varies
function M.over(collections)
  local over, seen = json.array({ "source" }), { source = true }
  for _, collection in ipairs(collections) do
    for _, name in ipairs(collection.over) do
      over[#over + 1], seen[name] = not seen[name] and name or nil, true
    end
  end
  return over
end

return M
