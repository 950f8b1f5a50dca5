-- JUnit XML, so that a CI server shows each threshold or compared figure as a test.
local format = require("benchlua.metrics.format")
local markup = require("benchlua.report.markup")
local outcome = require("benchlua.metrics.outcome")
local pace = require("benchlua.record.pace")
local secrets = require("benchlua.util.secrets")
local soundness = require("benchlua.metrics.soundness")
local study_digest = require("benchlua.report.study_digest")

local h = markup.element

local COUNTS = { failure = "failures", error = "errors", skipped = "skipped" }

---@class report.TestCase
---@field name string
---@field words string what was found
---@field detail? string lines that follow those words
---@field problem? "failure"|"error"|"skipped" a figure out of bounds, a run that cannot be trusted, or an unsound figure

---@class report.TestSuite
---@field name string
---@field time_s? number
---@field cases report.TestCase[]

---@param suites report.TestSuite[]
---@return string xml
local function render(suites)
  local root = { name = "benchlua", tests = 0, failures = 0, errors = 0 }
  for i, suite in ipairs(suites) do
    local element = { name = suite.name, tests = #suite.cases, failures = 0, errors = 0 }
    element.time = ("%.3f"):format(suite.time_s or 0)
    for j, case in ipairs(suite.cases) do
      local found = case.problem
          and h(case.problem, { message = case.words, case.words .. (case.detail or "") })
        or h("system-out", case.words)
      element[j] = h("testcase", { name = case.name, classname = "benchlua." .. suite.name, found })
      local count = COUNTS[case.problem]
      if count then element[count] = (element[count] or 0) + 1 end
    end
    for _, count in ipairs({ "tests", "failures", "errors" }) do
      root[count] = root[count] + element[count]
    end
    root[i] = h("testsuite", element)
  end
  -- U+FFFE and U+FFFF are printable to a terminal, but no XML.
  return '<?xml version="1.0" encoding="UTF-8"?>\n'
    .. h("testsuites", root).source:gsub("\239\191[\190\191]", "?")
end

---What makes a run's exit code nonzero apart from its thresholds.
---@param summary table
---@param strict? boolean
---@return string?
local function trouble_of(summary, strict)
  if not summary.complete then return "partial: " .. (summary.incomplete_reason or "the run ended early") end
  if outcome.nothing_succeeded(summary) then return "no request succeeded" end
  if outcome.is_spoiled(summary, strict) then
    return "INVALID: " .. table.concat(summary.verdict.reasons, " ")
  end
end

---@param name string
---@param summary table
---@param strict? boolean
---@return report.TestSuite
local function run_suite(name, summary, strict)
  local cases, trouble = {}, trouble_of(summary, strict)
  local failure = summary.server_failure
  -- A server that never served has missed no threshold.
  local never_ran = failure and summary.requests.sent == 0
  if never_ran then trouble = "the server " .. failure.message end
  for i, threshold in ipairs(never_ran and {} or summary.thresholds) do
    local words = ("%s is %s; it must be %s %s%s"):format(
      threshold.figure,
      format.figure(threshold.value, threshold.unit),
      threshold.op,
      format.figure(threshold.limit, threshold.unit),
      threshold.note and " (" .. threshold.note .. ")" or ""
    )
    cases[i] = { name = threshold.text, words = words, problem = not threshold.pass and "failure" or nil }
  end
  if trouble or #cases == 0 then
    local words = trouble or format.plural(summary.requests.ok, "request") .. " succeeded"
    cases[#cases + 1] = { name = "the run", words = words, problem = trouble and "error" }
    if failure and failure.log and failure.log[1] then
      cases[#cases].detail = "\nThe server's log ends with:\n" .. table.concat(failure.log, "\n")
    end
  end
  local unsound, reasons = soundness.marked(summary)
  for _, figure in ipairs(unsound) do
    local words = ("%s is unsound. %s"):format(figure, pace.REASONS[reasons[figure]] or "")
    cases[#cases + 1] = { name = figure, words = words, problem = "skipped" }
  end
  return {
    name = name .. (summary.mock and " (simulated server)" or ""),
    time_s = summary.duration_s,
    cases = cases,
  }
end

local PROBLEMS = { needed = "failure", noise_may_regress = "error", unsound = "skipped" }

local junit = {}

---@param summary table
---@param run table
---@return string
function junit.run(summary, run)
  return render({ run_suite(summary.name or "run", summary, run.strict) })
end

---@param message string why the command has no result
---@return string
function junit.failure(message)
  local words, detail = secrets.redact(message):match("^([^\n]*)(.*)")
  local case = { name = "the run", words = words, detail = detail, problem = "error" }
  return render({ { name = "run", cases = { case } } })
end

---A search is meant to have failing points, so only its answer is a test.
---@param study table
---@return string
function junit.study(study)
  local name, cases, suites = study.name or study.kind, {}, {}
  for i, difference in ipairs(study_digest.all_differences(study)) do
    local interval = ("%s to %s"):format(format.change(difference.low), format.change(difference.high))
    local words = ("%s: %s (95%% interval %s)"):format(
      difference.verdict,
      format.change(difference.change),
      interval
    )
    local where = difference.result or difference.run
    cases[i] = {
      name = (where and where .. ": " or "") .. difference.figure,
      words = difference.note and words .. "; " .. difference.note or words,
      problem = difference.verdict == "regression" and "failure" or PROBLEMS[difference.code],
    }
  end
  if study.best or study.plans then
    local found = study.best and study.best.value or study.plans and (study.plans[1] or {}).capacity
    local question = study.plans and "a setting meets the SLO" or "a value passes"
    cases[1] = { name = question, words = study.conclusion, problem = not found and "failure" or nil }
  end
  for i, point in ipairs(not (study.best or study.plans or study.tolerance) and study.points or {}) do
    local label = study_digest.label(point.params or {}, study.over or {})
    suites[i] = run_suite(
      ("%s, run %d%s"):format(name, i, label ~= "" and ", " .. label or ""),
      point.summary,
      point.pass == nil
    )
  end
  if not study.complete then
    cases[#cases + 1] = { name = "the study", words = study.conclusion, problem = "error" }
  end
  suites[#suites + 1] = cases[1] and { name = name, cases = cases }
  return render(suites)
end

return junit
