-- `compare` of any number of results: all on one page, and each against the first as far as its evidence goes.
local collection = require("benchlua.studies.collection")
local compare = require("benchlua.studies.compare")
local comparison = require("benchlua.studies.comparison")
local differences = require("benchlua.studies.differences")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local merit = require("benchlua.studies.merit")
local points = require("benchlua.studies.points")
local reasons = require("benchlua.studies.reasons")
local stored = require("benchlua.results.stored")
local text = require("benchlua.util.text")

local M = {}

local shape = json.shape({ "label", "against", "method", "untested", "differences" })

---@param path string
---@param setting StoredSetting
---@return string
local function label_of(path, setting)
  return setting.label == "" and path or ("%s (%s)"):format(path, setting.label)
end

---vLLM's files have no hash of their workload, but they do show its load and lengths.
---@param a table summary
---@param b table
---@return boolean
local function are_alike(a, b)
  if a.workload_hash and b.workload_hash then return a.workload_hash == b.workload_hash end
  for _, key in ipairs({ "input", "output" }) do
    local ratio = (a.tokens[key] + 1) / a.requests.ok / ((b.tokens[key] + 1) / b.requests.ok)
    if ratio > 1.1 or ratio < 1 / 1.1 then return false end
  end
  return a.load.asked_per_s == b.load.asked_per_s and a.load.concurrency == b.load.concurrency
end

---@param a StoredSetting
---@param b StoredSetting
---@param settings CompareSettings
---@return string? why the two cannot be tested
local function obstacle(a, b, settings)
  for _, run in ipairs(lists.append({}, a, b)) do
    local why = stored.unfit(run, {})
    if why then return (why:gsub("%.$", "")) end
  end
  if #a + #b == 2 and not (a[1].has_records and b[1].has_records) then
    return "a summary alone does not show how a figure varies; that takes raw records, or repeated runs"
  elseif not (settings.allow_unlike or are_alike(a[1].summary, b[1].summary)) then
    return "the workloads are unlike, so a difference need not be the server's (--allow-unlike tests it anyway)"
  end
  return nil
end

---@param a StoredSetting
---@param b StoredSetting
---@param settings CompareSettings
---@return table comparison without its labels
local function set_against(a, b, settings)
  local entry, both = shape({ untested = obstacle(a, b, settings) }), lists.append({}, a, b)
  local estimator = function() end
  if not entry.untested then
    entry.method, estimator = compare.choose_method(a, b)
  end
  entry.differences = comparison.differences({
    a = points.summaries(a),
    b = points.summaries(b),
    estimator = estimator,
    tolerance = settings.tolerance,
    figures = settings.figures or compare.common_figures(both),
  }, both)
  local tested = false
  for _, row in ipairs(entry.differences) do
    tested = tested or row.p ~= nil or row.verdict ~= "unclear"
  end
  if not (tested or entry.untested) then
    entry.untested, entry.method = (entry.differences[1] or {}).note or "they have no figure in common", nil
  end
  for _, row in ipairs(entry.differences) do
    -- A summary that lacks a figure says nothing of it.
    local lacking = not (row.a and row.b) and not (a[1].has_records and b[1].has_records)
    if entry.untested or lacking then
      row.verdict, row.code = "unclear", nil
    elseif row.verdict == "improvement" and merit.missed_slo(points.summaries(b)) then
      row.verdict, row.note = "different", "no improvement, as it missed its slo"
    end
  end
  return entry
end

---The first result's setting of the same values, or else of the same workload.
---@param base Collection
---@param setting StoredSetting
---@return StoredSetting?
local function counterpart(base, setting)
  local alike
  for _, other in ipairs(base.settings) do
    if other.label == setting.label then return other end
    local hash = other[1].summary.workload_hash
    alike = alike or hash and hash == setting[1].summary.workload_hash and other or nil
  end
  return alike or #base.settings == 1 and setting.label == "" and base.settings[1] or nil
end

---@param entries table[]
---@param verdict string
---@return string? such as "b (ttft.p99 +12.0%); c (tpot.p50 +8.1%)"
local function listed(entries, verdict)
  local parts = lists.map(entries, function(entry)
    local rows = lists.where(entry.differences, "verdict", verdict)
    return rows[1] and ("%s (%s)"):format(entry.label, comparison.listed(rows))
  end)
  return parts[1] and text.listed(parts, "; ", 3)
end

---@param study table
---@param first string
---@return string
local function conclusion(study, first)
  local entries, margin = study.comparisons, format.share(study.tolerance)
  local untested = #lists.pluck(entries, "untested")
  local worse, better = listed(entries, "regression"), listed(entries, "improvement")
  local sentences = {
    worse and ("Regression, by more than %s against %s: %s."):format(margin, first, worse)
      or untested < #entries and ("No regression against %s is proven."):format(first)
      or "The results are set side by side, and no difference between them is tested.",
    better and ("Better: %s."):format(better),
  }
  if untested > 0 and untested < #entries then
    local all = format.plural(#entries, "comparison")
    sentences[#sentences + 1] = ("%d of %s could not be tested."):format(untested, all)
  end
  return table.concat(sentences, " ")
end

---@param study table of any `compare`, or of `trend`
---@return integer
function M.exit_code(study)
  local against_first = lists.flatten(lists.pluck(study.comparisons, "differences"))
  return differences.exit_code(lists.append(against_first, study.differences))
end

---@param paths string[]
---@param settings CompareSettings
---@return StudyResult
function M.results(paths, settings)
  local loaded, entries, why = {}, json.array({}), json.array({})
  for i, path in ipairs(paths) do
    loaded[i] = collection.load(path, figures.parse_all(settings.figures or {}))
    for _, setting in ipairs(i > 1 and loaded[i].settings or {}) do
      local base = counterpart(loaded[1], setting)
      local entry = base and set_against(base, setting, settings)
        or shape({ untested = paths[1] .. " has no run of the same setting", differences = json.array({}) })
      entry.label, entry.against = label_of(path, setting), base and label_of(paths[1], base)
      entries[#entries + 1] = entry
      why[#why + 1] = base and reasons.changes(points.summaries(base), points.summaries(setting), entry.label)
    end
  end
  local study = collection.study("compare", format.plural(#paths, "result"), loaded, paths)
  study.tolerance, study.comparisons, study.why = settings.tolerance, entries, why
  study.conclusion = conclusion(study, paths[1])
  return { study = study, exit_code = M.exit_code(study) }
end

return M
