-- The figures of `--baseline DIR`. They go into run.json, so a rebuild never needs that folder.
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local read = require("benchlua.results.read")
local stored = require("benchlua.results.stored")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local thresholds = require("benchlua.metrics.thresholds")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

local MAX_DIFFERENCES, MAX_VALUE_BYTES = 5, 60

---@param runs StoredRun[]
---@param figure Figure
---@return number? nil unless every run has a finite and sound value
local function mean_of(runs, figure)
  local sum = 0
  for _, run in ipairs(runs) do
    local sound = not figures.unsound(run.summary, figure)
    sum = sum + (sound and figures.ranked(run.summary, figure) or math.huge)
  end
  return sum < math.huge and tidy(sum / #runs) or nil
end

---@param runs StoredRun[]
---@param figure Figure
---@return string the end of a sentence
local function why_missing(runs, figure)
  for _, run in ipairs(runs) do
    local unsound = figures.unsound(run.summary, figure)
    if unsound then return ", which is unsound there. " .. unsound end
    if figures.ranked(run.summary, figure) == math.huge then
      return ", which falls among requests that failed; make it again on a healthy server"
    end
  end
  return "; make it again with this scenario"
end

---@param value any
---@param name string
---@param flat table<string, string> gains each setting under its dotted name, as JSON
local function flatten(value, name, flat)
  if type(value) == "table" and value ~= json.null then
    for key, member in pairs(value) do
      flatten(member, name .. "." .. tostring(key), flat)
    end
  elseif value ~= nil and value ~= json.null then
    flat[name] = json.encode(value)
  end
end

---@param run table run.json
---@return table<string, string> settings of its datasets and loads
local function settings_of(run)
  local flat, workloads = {}, run.scenario.workloads or {}
  local several = #text.sorted_keys(workloads) > 1
  for name, workload in pairs(workloads) do
    local prefix, target = several and name .. "." or "", (run.scenario.targets or {})[workload.target]
    flatten(workload.dataset, prefix .. "dataset", flat)
    flatten(workload.load, prefix .. "load", flat)
    flatten(target and target.extra, prefix .. "extra", flat)
  end
  return flat
end

---@param baseline StoredRun
---@param run table
---@return string
local function what_differs(baseline, run)
  local earlier = baseline.has_records and read.open(baseline.dir).run
  if not earlier then return "only its summary was kept, which does not say how" end
  local before, now, found = settings_of(earlier), settings_of(run), {}
  for _, name in ipairs(text.sorted_keys(tables.union(before, now))) do
    local was, is =
      text.clip(before[name] or "unset", MAX_VALUE_BYTES), text.clip(now[name] or "unset", MAX_VALUE_BYTES)
    found[#found + 1] = before[name] ~= now[name] and ("%s was %s and is %s"):format(name, was, is) or nil
  end
  if not found[1] then return "the scenario's functions or their parameters differ" end
  return table.concat(lists.first(found, MAX_DIFFERENCES), "; ")
    .. (found[MAX_DIFFERENCES + 1] and "; and more" or "")
end

---A gate against an unfit baseline is refused; a mere comparison goes ahead with a warning.
---@param runs StoredRun[]
---@param run table
---@param gated Figure[] those that thresholds take from the baseline
---@return string[] warnings
local function check_fit(runs, run, gated)
  local warnings = {}
  for _, baseline in ipairs(runs) do
    local why = stored.unfit(baseline, gated[1] and gated or figures.parse_all(figures.HEADLINE))
    if why then
      warnings[1] = "the baseline cannot be trusted: " .. why
      if gated[1] then errors.usage(warnings[1]) end
      break
    end
  end
  local summary = runs[1].summary
  if summary.workload_hash and run.workload_hash and summary.workload_hash ~= run.workload_hash then
    warnings[#warnings + 1] = "the baseline ran another dataset or load, so a difference may not be the server's: "
      .. what_differs(runs[1], run)
  end
  if summary.mock ~= (run.mock == true) then
    warnings[#warnings + 1] = (summary.mock and "the baseline" or "this run")
      .. " measured the mock, and the other a real server"
  end
  return warnings
end

---Call before any load: it raises a usage error if a threshold could never be judged.
---@param path string a run's folder, a `--repeat` folder (whose runs are averaged), or a summary.json
---@param run table the contents of the new run's run.json
---@return table<string, number> values by figure name
---@return string[] warnings for the new run to give
function M.figures(path, run)
  local wanted, needed = figures.parse_all(figures.HEADLINE), {}
  for _, threshold in ipairs(thresholds.parse_all(run.scenario.thresholds)) do
    if threshold.factor then
      wanted[#wanted + 1], needed[threshold.figure.name] = threshold.figure, threshold.text
    end
  end
  local runs = stored.load(path, wanted)
  local warnings = check_fit(runs, run, { unpack(wanted, #figures.HEADLINE + 1) })
  local values = {}
  for _, figure in ipairs(wanted) do
    values[figure.name] = mean_of(runs, figure)
    if needed[figure.name] and not values[figure.name] then
      local lacks = ('threshold "%s": the baseline %s has no value for %s'):format(
        needed[figure.name],
        path,
        figure.name
      )
      errors.usage("%s%s", lacks, why_missing(runs, figure))
    end
  end
  return values, warnings
end

return M
