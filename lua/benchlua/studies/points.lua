-- A point: one run of a study, and whether the server passed it.
local digest = require("benchlua.report.digest")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local outcome = require("benchlua.metrics.outcome")
local study_digest = require("benchlua.report.study_digest")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

---What a study's program asks to have measured.
---@class StudyTrial
---@field params table<string, any> the values of the names that the study varies
---@field seed integer
---@field side? "a"|"b"
---@field pair? integer
---@field confirms? boolean
---@field final? boolean one of the long runs that `plan` gives to the settings that may be best
---@field length? number by how much its requests or duration are multiplied, if they are

---@class StudyPoint: StudyTrial
---@field dir string inside the study's folder
---@field summary table
---@field pass? boolean nil if the client spoiled the run, so that it says nothing of the server
---@field why? string it did not pass, worded to follow the point's name

local shape = json.shape({ "params", "dir", "seed", "pass", "why" })

---@param summary table
---@return string?
local function failed_thresholds(summary)
  local failed = {}
  for _, result in ipairs(summary.thresholds) do
    if not result.pass and result.settled ~= false then
      -- The run's warnings say why a figure is unsound.
      local found = result.code == "unsound" and "the figure is unsound"
        or result.value and format.figure(result.value, result.unit)
        or result.note
      failed[#failed + 1] = ("%s (%s)"):format(result.text, found)
    end
  end
  return failed[1] and "fails " .. table.concat(failed, " and ")
end

---@param summary table
---@param max_error_rate? number
---@return string?
local function why_not(summary, max_error_rate)
  if outcome.nothing_succeeded(summary) then return "has no successful request" end
  if summary.overloaded then return "overloads the server" end
  if max_error_rate and (summary.error_rate or 0) >= max_error_rate then
    return ("has %s errors"):format(format.share(summary.error_rate))
  end
  return failed_thresholds(summary)
end

---@class PointRules
---@field strict? boolean no INVALID run counts
---@field max_error_rate? number a share of failed requests that does not pass
---@field precise? fun(points: StudyPoint[]): Figure[] those that noise must not have moved, for a run to count

---@param point StudyPoint of an INVALID run
---@param rules PointRules
---@return boolean
local function survives_noise(point, rules)
  local summary = point.summary
  for _, figure in ipairs(rules.precise and rules.precise({ point }) or {}) do
    if not figures.is_precise(summary, figure) then return false end
  end
  local refused = summary.bounds and summary.error_rate >= (rules.max_error_rate or math.huge)
  return refused or outcome.stands(summary)
end

---@param trial StudyTrial
---@param dir string
---@param summary table
---@param rules? PointRules
---@return StudyPoint
function M.new(trial, dir, summary, rules)
  rules = rules or {}
  local point = shape(tables.copy(trial))
  point.dir, point.summary = dir, summary
  if summary.server_failure then
    point.pass, point.why = false, "fails, as the server " .. tostring(summary.server_failure.message)
  elseif summary.verdict.valid or not rules.strict and survives_noise(point, rules) then
    point.why = why_not(summary, rules.max_error_rate)
    point.pass = not point.why
  end
  return point
end

---@param point StudyPoint
---@return number? if it fails only on figures that are unsound: the largest share of requests that they are unsound in
function M.unsound_share(point)
  local summary, share = point.summary, nil
  if summary.overloaded or point.pass ~= false then return nil end
  for _, result in ipairs(summary.thresholds) do
    if result.code == "unsound" then
      local samples = figures.distribution(summary, assert(figures.parse(result.figure)))
      share = math.max(share or 0, samples and samples.unsound.share or 1)
    elseif not result.pass then
      return nil
    end
  end
  return share
end

---Ends a study whose answer an INVALID run has spoiled.
---@param point StudyPoint
function M.give_up(point)
  local finding = point.summary.verdict.findings[1]
  errors.raise(errors.EXIT.invalid, "the run %s is INVALID. %s %s", point.dir, finding.message, finding.cure)
end

---@class Setting: StudyPoint[] the runs that count and share their values
---@field params table<string, any>
---@field label string such as "rate=4, context=1024"

---@param runs { params: table? }[]
---@param over string[]
---@return any[] settings in the order of their first runs; each is a list with `params` and a `label`
function M.by_setting(runs, over)
  local settings = lists.group(runs, function(run)
    return study_digest.label(run.params or {}, over)
  end)
  for _, setting in ipairs(settings) do
    setting.params = setting[1].params or {}
  end
  return settings
end

---@param points StudyPoint[]
---@param over string[]
---@return Setting[]
function M.settings(points, over)
  local function counting(point)
    return point.pass ~= nil and point
  end
  return M.by_setting(lists.map(points, counting), over)
end

---@param points { summary: table }[]
---@return boolean whether any reply had output tokens, which those of an embedding server lack
function M.generate(points)
  for _, point in ipairs(points) do
    if (figures.value(point.summary, "tokens.output") or 0) > 0 then return true end
  end
  return false
end

---The figures to set side by side when the user names none: the usual ones and those of thresholds.
---@param points { summary: table }[]
---@return Figure[]
function M.usual_figures(points)
  local names, generate = {}, M.generate(points)
  for i, name in ipairs(figures.HEADLINE) do
    names[i] = name == "output_tokens_per_s" and not generate and "requests_per_s" or name
  end
  for _, summary in ipairs(M.summaries(points)) do
    for _, name in ipairs(text.sorted_keys(summary.quantities or {})) do
      names[#names + 1] = name .. "_per_s"
    end
    for _, name in ipairs({ "rtf.p50", "underrun.p99" }) do
      names[#names + 1] = figures.value(summary, name) and name or nil
    end
    -- Behind a cap on concurrency, a slow server shows in the wait and not in the time from sending.
    names[#names + 1] = digest.waited(summary) and "e2el_due.p99" or nil
    local first = digest.first_wait({ summary }, "")
    lists.append(names, { first .. ".p50", first .. ".p99" }, lists.pluck(summary.thresholds, "figure"))
  end
  return figures.parse_all(lists.unique(names))
end

---@param list { summary: table }[]
---@return table[]
function M.summaries(list)
  return lists.pluck(list, "summary")
end

---@param summary table
---@return string[] its warnings, and why most of its failed requests failed
local function remarks_on(summary)
  local remarks, cause = { unpack(summary.warnings or {}) }, (summary.error_causes or {})[1]
  if cause then
    local status = cause.kind == "http" and cause.status and ("HTTP %d: "):format(cause.status) or ""
    remarks[#remarks + 1] = ("%s of requests failed, most often with: %s%s"):format(
      format.share(summary.error_rate),
      status,
      cause.message
    )
  end
  return remarks
end

---The runs' own warnings. Those that differ only in their numbers are said once.
---@param points StudyPoint[]
---@return string[]
function M.warnings(points)
  local remarks, said = {}, json.array({})
  for number, point in ipairs(points) do
    for _, warning in ipairs(remarks_on(point.summary)) do
      remarks[#remarks + 1] = { warning = warning, wording = warning:gsub("[%d.,]+", ""), run = number }
    end
  end
  for i, alike in ipairs(lists.group(remarks, "wording")) do
    local others = #lists.group(alike, "run") - 1
    local more = others > 0 and (" (and %d more)"):format(others) or ""
    said[i] = ("Run %d%s: %s"):format(alike[1].run, more, alike[1].warning)
  end
  return said
end

return M
