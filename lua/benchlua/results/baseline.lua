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

---A gate against an unfit baseline is refused; a mere comparison goes ahead with a warning.
---@param runs StoredRun[]
---@param run table
---@param gated Figure[] those that thresholds take from the baseline
local function check_fit(runs, run, gated)
  local object = gated[1] and errors.usage or log.warn
  for _, baseline in ipairs(runs) do
    local why = stored.unfit(baseline, gated[1] and gated or figures.parse_all(figures.HEADLINE))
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
  check_fit(runs, run, { unpack(wanted, #figures.HEADLINE + 1) })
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
  return values
end

return M
