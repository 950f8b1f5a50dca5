-- `compare`: two stored results, each a run or the runs of `--repeat`.
local collection = require("benchlua.studies.collection")
local comparison = require("benchlua.studies.comparison")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local points = require("benchlua.studies.points")
local read = require("benchlua.results.read")
local statistics = require("benchlua.metrics.statistics")
local stored = require("benchlua.results.stored")
local studies = require("benchlua.studies.study")

local M = {}

---@class CompareSettings
---@field tolerance number
---@field figures? string[]
---@field allow_unlike? boolean

---@param a StoredRun[]
---@param b StoredRun[]
---@return boolean
local function share_seeds(a, b)
  for i = 1, math.max(#a, #b) do
    if not (a[i] and b[i] and a[i].seed and a[i].seed == b[i].seed) then return false end
  end
  return true
end

---@param a StoredRun[]
---@param b StoredRun[]
---@return string method
---@return Estimator
function M.choose_method(a, b)
  if #a + #b > 2 then
    if share_seeds(a, b) then return "paired", statistics.paired_difference end
    return "runs", statistics.unpaired_difference
  elseif not (a[1].has_records and b[1].has_records) then
    return "bootstrap",
      function()
        return nil, "an interval needs the runs' raw records, or repeated runs"
      end
  end
  return "bootstrap",
    require("benchlua.studies.bootstrap").estimator(
      { folder = read.open(a[1].dir), summary = a[1].summary },
      { folder = read.open(b[1].dir), summary = b[1].summary }
    )
end

---A summary has unusual percentiles and joint tags only if it was made for them. Where it was not,
---their absence says nothing about the server.
---@param summary table
---@param figure Figure
---@return boolean
local function provides(summary, figure)
  local samples = figures.distribution(summary, figure)
  if samples then return samples[figure.stat] ~= nil end
  return figures.group(summary, figure) ~= nil or not (figure.selector or ""):find(",")
end

---@param path string
---@param side "a"|"b"
---@param wanted Figure[]
---@param list StudyPoint[] gains the side's runs
---@return StoredRun[]
local function load_side(path, side, wanted, list)
  local runs = stored.load(path, wanted)
  for i, run in ipairs(runs) do
    local why, code = stored.unfit(run, {})
    if why and code then errors.raise(code, "cannot compare: %s", why) end
    for _, figure in ipairs(run.has_records and {} or wanted) do
      if not provides(run.summary, figure) then
        errors.usage(
          "%s was not made for %s, and has no raw records to work it out from",
          run.dir,
          figure.name
        )
      end
    end
    list[#list + 1] = collection.point(run, { params = {}, side = side, pair = i })
  end
  return runs
end

---The usual figures, less those of thresholds that only one side was judged on.
---@param list { summary: table }[]
---@return string[]
function M.common_figures(list)
  local names = {}
  for _, figure in ipairs(points.usual_figures(list)) do
    local everywhere, somewhere = true, false
    for _, point in ipairs(list) do
      everywhere = everywhere and provides(point.summary, figure)
      somewhere = somewhere or figures.value(point.summary, figure) ~= nil
    end
    names[#names + 1] = everywhere and somewhere and figure.name or nil
  end
  return names
end

---@param path_a string
---@param path_b string
---@param settings CompareSettings
---@return StudyResult
function M.folders(path_a, path_b, settings)
  local wanted, list = figures.parse_all(settings.figures or {}), {}
  local a, b = load_side(path_a, "a", wanted, list), load_side(path_b, "b", wanted, list)
  local first_a, first_b = a[1].summary, b[1].summary
  local study =
    studies.summary({ kind = "compare", name = first_b.name, mock = first_a.mock or first_b.mock }, list)
  if first_a.workload_hash ~= first_b.workload_hash then
    if not settings.allow_unlike then
      errors.usage(
        "%s and %s ran unlike workloads (another dataset, session or load), so a difference need not be "
          .. "the server's. Run the same scenario on both, or give --allow-unlike",
        path_a,
        path_b
      )
    end
    table.insert(study.warnings, "The workloads are unlike, so a difference need not be the server's.")
  end
  local method, estimator = M.choose_method(a, b)
  study.sides = { a = { label = path_a }, b = { label = path_b } }
  local exit_code = comparison.conclude({
    a = points.summaries(a),
    b = points.summaries(b),
    method = method,
    estimator = estimator,
    tolerance = settings.tolerance,
    figures = settings.figures or M.common_figures(list),
    more_evidence = "more runs on each side (--repeat) would tell",
  }, study)
  return { study = study, exit_code = exit_code }
end

return M
