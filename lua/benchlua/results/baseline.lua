-- The figures of `--baseline DIR`. They go into run.json, so a rebuild never needs that folder.
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local log = require("benchlua.util.log")
local stored = require("benchlua.results.stored")
local thresholds = require("benchlua.metrics.thresholds")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

---@param runs StoredRun[]
---@param figure Figure
---@return number? nil unless every run has a finite value
local function mean_of(runs, figure)
  local sum = 0
  for _, run in ipairs(runs) do
    sum = sum + (figures.ranked(run.summary, figure) or math.huge)
  end
  return sum < math.huge and tidy(sum / #runs) or nil
end

---A gate against an unfit baseline is refused; a mere comparison goes ahead with a warning.
---@param runs StoredRun[]
---@param run table
---@param gates boolean
local function check_fit(runs, run, gates)
  local object = gates and errors.usage or log.warn
  for _, baseline in ipairs(runs) do
    local why = stored.unfit(baseline)
    if why then return object("the baseline cannot be trusted: %s", why) end
  end
  local summary = runs[1].summary
  if summary.workload_hash and run.workload_hash and summary.workload_hash ~= run.workload_hash then
    log.warn("the baseline ran another dataset or load, so a difference may not be the server's")
  end
  if summary.mock ~= (run.mock == true) then
    log.warn(
      "%s measured the mock, and the other a real server",
      summary.mock and "the baseline" or "this run"
    )
  end
end

---Call before any load: it raises a usage error if a threshold could never be judged.
---@param path string a run's folder, a `--repeat` folder (whose runs are averaged), or a summary.json
---@param run table the contents of the new run's run.json
---@return table<string, number> by figure name
function M.figures(path, run)
  local wanted, needed = figures.parse_all(figures.HEADLINE), {}
  for _, threshold in ipairs(thresholds.parse_all(run.scenario.thresholds)) do
    if threshold.factor then
      wanted[#wanted + 1], needed[threshold.figure.name] = threshold.figure, threshold.text
    end
  end
  local runs = stored.load(path, wanted)
  check_fit(runs, run, next(needed) ~= nil)
  local values = {}
  for _, figure in ipairs(wanted) do
    values[figure.name] = mean_of(runs, figure)
    if needed[figure.name] and not values[figure.name] then
      errors.usage(
        'threshold "%s": the baseline %s has no value for %s; make it again with this scenario',
        needed[figure.name],
        path,
        figure.name
      )
    end
  end
  return values
end

return M
