-- `trend`: the results in one folder in order of time, and the runs at which a figure shifted.
local collection = require("benchlua.studies.collection")
local differences = require("benchlua.studies.differences")
local documents = require("benchlua.results.documents")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local paths = require("benchlua.util.paths")
local points = require("benchlua.studies.points")
local read = require("benchlua.results.read")
local shifts = require("benchlua.studies.shifts")
local statistics = require("benchlua.metrics.statistics")
local stored = require("benchlua.results.stored")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

-- The chance of any false alarm, over all figures and series.
local ALPHA = 0.02
local SHARE_TOLERANCE = 0.01
local KINDS = { run = true, vllm = true, ["repeat"] = true, sweep = true }
local OWN_KINDS = { trend = true, compare = true }

local shift_shape =
  json.shape({ "run", "figure", "series", "unit", "before", "after", "change", "verdict", "runs_since" })

---@class TrendSettings: CompareSettings
---@field last? integer

---@class TrendResult: Collection
---@field name string in the folder
---@field started_at? string
---@field order? string sorts by time

---@param dir string
---@param name string
---@return { name: string, started_at: string?, order: string? }? nil for a page that `trend` or `compare` made
local function identify(dir, name)
  local path = paths.join(dir, name)
  local kind = collection.kind(path)
  if OWN_KINDS[kind] then return nil end
  if not KINDS[kind] then errors.usage("%s holds a %s, whose runs differ each time", path, kind) end
  -- A run's raw records are read only if it is among the latest.
  local about = read.has_records(path) and documents.read(paths.join(path, "run.json"))
  if not about then
    local run = collection.load(path, {}).settings[1][1]
    about = (fs.stat(run.dir) or {}).kind == "directory" and documents.read(paths.join(run.dir, "run.json"))
      or run.summary
  end
  local started_at = type(about.started_at) == "string" and about.started_at or nil
  local order = started_at and ("%s %020.6f %s"):format(started_at, tonumber(about.started_unix_s) or 0, name)
  return { name = name, started_at = started_at, order = order }
end

---@param dir string
---@param settings TrendSettings
---@param notes string[] gains what cannot be used, and why
---@return TrendResult[] the oldest first
local function load_results(dir, settings, notes)
  local found, results, timed = {}, {}, true
  local function attempt(action, ...)
    local done, result = xpcall(action, errors.explain, ...)
    notes[#notes + 1] = not done and "Left out: " .. result.message or nil
    return done and result or nil
  end
  for _, name in ipairs(fs.list(dir) or errors.usage("there is no folder %s", dir)) do
    local is_result = (fs.stat(paths.join(dir, name)) or {}).kind == "directory" or name:find("%.jsonl?$")
    local result = is_result and name:find("^[^.]") and attempt(identify, dir, name) or nil
    found[#found + 1], timed = result, timed and (not result or result.order ~= nil)
  end
  lists.sort_by(found, timed and "order" or "name")
  notes[#notes + 1] = not timed and "Some results have no start time, so all are in the order of their names."
    or nil
  for i = math.max(1, #found - (settings.last or #found) + 1), #found do
    local result =
      attempt(collection.load, paths.join(dir, found[i].name), figures.parse_all(settings.figures or {}))
    results[#results + 1] = result and tables.merge(result, found[i])
  end
  return results
end

---Only runs of one scenario, workload and setting belong on one line.
---@param results TrendResult[]
---@param left_out string[]
---@return { label: string, results: { number: integer, runs: StoredRun[] }[] }[]
local function series_of(results, left_out)
  local list, by_key, named = {}, {}, {}
  for number, result in ipairs(results) do
    for _, setting in ipairs(result.settings) do
      local summary, runs = setting[1].summary, {}
      local load = summary.workload_hash or json.encode(summary.load)
      local key = table.concat({ tostring(summary.name), setting.label, load, tostring(summary.mock) }, "\n")
      for _, run in ipairs(setting) do
        local why = stored.unfit(run, {})
        table.insert(why and left_out or runs, why and "Left out: " .. why or run)
      end
      if runs[1] and not by_key[key] then
        local label = tostring(summary.name) .. (setting.label ~= "" and ", " .. setting.label or "")
        local again = named[label] and (", with the workload of %s"):format(result.name) or ""
        by_key[key], named[label] = { label = label .. again, results = {} }, true
        list[#list + 1] = by_key[key]
      end
      if runs[1] then table.insert(by_key[key].results, { number = number, runs = runs }) end
    end
  end
  return list
end

---@param runs StoredRun[]
---@param figure Figure
---@return number? mean on the scale of differences, of the runs in which it is sound
---@return { low: number, high: number }? what that can have been without the client's noise
local function scaled_mean(runs, figure)
  local values, lows, highs = {}, {}, {}
  for _, run in ipairs(runs) do
    local value = differences.scaled(figure, figures.ranked(run.summary, figure))
    if value and not figures.unsound(run.summary, figure) then
      local low, high = figures.bounds(run.summary, figure)
      table.insert(values, value)
      table.insert(lows, differences.scaled(figure, low) or -math.huge)
      table.insert(highs, differences.scaled(figure, high) or math.huge)
    end
  end
  if not values[1] then return nil end
  return (statistics.moments(values)),
    { low = (statistics.moments(lows)), high = (statistics.moments(highs)) }
end

---@param shift Shift
---@param bounds { low: number, high: number }[]
---@return boolean whether some run at the new level lies beyond the old one, whatever the client's noise did
local function outlasts_noise(shift, bounds)
  for i = shift.at, math.min(shift.at + shift.since - 1, #bounds) do
    local rose = shift.after > shift.before
    if rose and bounds[i].low > shift.before or not rose and bounds[i].high < shift.before then
      return true
    end
  end
  return false
end

---@param study table gains a line, and its shifts
---@param series table
---@param figure Figure
---@param alpha number
local function follow(study, series, figure, alpha)
  local is_share, line, values, bounds = figure.unit == "share", json.array({}), {}, {}
  local function plain(scaled)
    return tidy(is_share and scaled or math.exp(scaled))
  end
  local function change(before, after)
    return tidy(is_share and after - before or math.exp(after - before) - 1)
  end
  for _, result in ipairs(series.results) do
    local value, range = scaled_mean(result.runs, figure)
    bounds[#bounds + 1] = range
    values[#values + 1], line[#line + 1] = value, value and { run = result.number, value = plain(value) }
  end
  table.insert(
    study.lines,
    { series = series.label, figure = figure.name, unit = figure.unit, values = line }
  )
  local function is_small(before, after)
    return math.abs(change(before, after))
      <= math.min(study.tolerance, is_share and SHARE_TOLERANCE or math.huge)
  end
  for _, found in ipairs(shifts.find(values, is_small, alpha)) do
    local shift = shift_shape({ figure = figure.name, series = series.label, unit = figure.unit })
    shift.number, shift.runs_since = line[found.at].run, found.since
    shift.run, shift.change = study.runs[shift.number].name, change(found.before, found.after)
    shift.before, shift.after = plain(found.before), plain(found.after)
    shift.verdict = not figure.better and "different"
      or (shift.change > 0) == (figure.better == "lower") and "regression"
      or "improvement"
    study.shifts[#study.shifts + 1] = outlasts_noise(found, bounds) and shift or nil
  end
end

---@param study table
---@return string
local function conclusion(study)
  local longest, sentences = 0, {}
  for _, line in ipairs(study.lines) do
    longest = math.max(longest, #line.values)
  end
  for number, run in ipairs(study.runs) do
    local parts, alone = {}, true
    for _, shift in ipairs(study.shifts) do
      if shift.number == number then
        parts[#parts + 1] = ("%s %s"):format(shift.figure, format.change(shift.change))
        alone = alone and shift.runs_since == 1
      end
    end
    sentences[#sentences + 1] = parts[1]
      and ("A shift at %s: %s.%s"):format(
        run.name,
        text.listed(parts, ", ", 4),
        alone and " Only that run shows it so far." or ""
      )
  end
  if sentences[1] then return table.concat(sentences, " ") end
  if longest < shifts.LEAST_VALUES then
    return ("Too few results to judge: that takes %d of one workload, and there are %d."):format(
      shifts.LEAST_VALUES,
      longest
    )
  end
  return ("No figure shifted by more than %s, beyond its scatter, in %d results."):format(
    format.share(study.tolerance),
    #study.runs
  )
end

---@param dir string
---@param settings TrendSettings
---@return StudyResult
function M.folder(dir, settings)
  local left_out, runs = {}, json.array({})
  local results = load_results(dir, settings, left_out)
  if #results == 0 then
    errors.usage("%s holds no results: give the folder that holds each run's folder", dir)
  end
  for number, result in ipairs(results) do
    runs[number] = { name = result.name, started_at = result.started_at }
  end
  local study = collection.study("trend", dir, results, lists.pluck(results, "name"))
  study.runs, study.lines, study.shifts, study.tolerance =
    runs, json.array({}), json.array({}), settings.tolerance
  local series = series_of(results, left_out)
  local wanted = settings.figures and figures.parse_all(settings.figures)
    or points.usual_figures(study.points)
  for _, each in ipairs(series) do
    for _, figure in ipairs(wanted) do
      follow(study, each, figure, ALPHA / #series / #wanted)
    end
  end
  lists.append(study.warnings, left_out)
  study.conclusion = conclusion(study)
  return { study = study, exit_code = errors.EXIT.ok }
end

return M
