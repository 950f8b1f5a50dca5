-- Plays a study's program, and makes its summary. Where the runs come from is the caller's business:
-- a server, the folder of an earlier attempt, or a simulation.
local FORMAT = require("benchlua.metrics.summary").FORMAT
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local points = require("benchlua.studies.points")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local MODULES = { sweep = "sweep", search = "search", ab = "ab", ["repeat"] = "repeated" }
local MAX_NAME_BYTES = 120

---All that decides which runs a study makes. It is kept as study.json.
---@class StudyPlan
---@field kind "sweep"|"search"|"ab"|"repeat"
---@field name string the scenario's
---@field mock boolean
---@field seed integer
---@field repeats integer runs of each point; for `ab`, pairs
---@field over string[] the names that it varies
---@field values? table<string, any[]> a sweep's, by name
---@field range? Range a search's
---@field sides? table<"a"|"b", { label: string }>
---@field tolerance? number
---@field figures? string[] those that `ab` was told to compare
---@field strict? boolean

---@class StudyProgram
---@field run fun(plan: StudyPlan, measure: fun(trial: StudyTrial): StudyPoint) raises to end the study early
---@field conclude fun(plan: StudyPlan, study: table): integer adds its findings; gives the exit code
---@field count? fun(plan: StudyPlan): integer how many runs it makes, if that is known ahead
---@field MAX_ERROR_RATE? number

-- stylua: ignore
local shape = json.shape({
  "format", "kind", "name", "mock", "complete", "incomplete_reason", "conclusion", "warnings", "over",
})

---@param kind any
---@return StudyProgram?
function M.program(kind)
  return MODULES[kind] and require("benchlua.studies." .. MODULES[kind])
end

---@param about { kind: string, name: string, mock: boolean, over: string[]? }
---@param list StudyPoint[]
---@return table study a summary without findings
function M.summary(about, list)
  return shape({
    format = FORMAT,
    kind = about.kind,
    name = about.name,
    mock = about.mock,
    complete = true,
    over = json.array(about.over),
    warnings = points.warnings(list),
    points = json.array(list),
  })
end

---@param plan StudyPlan
---@param trial StudyTrial
---@return string such as "rate=4, context=1024", "B 2" or "seed 3"
function M.label(plan, trial)
  if trial.side then return ("%s %d"):format(trial.side:upper(), trial.pair) end
  local label = study_digest.label(trial.params, plan.over)
  return label == "" and ("seed %d"):format(trial.seed) or label .. (trial.confirms and " again" or "")
end

---The same plan gives the same names, which is how a later attempt finds the runs of an earlier one.
---@param plan StudyPlan
---@param trial StudyTrial
---@param number integer
---@return string
local function folder_name(plan, trial, number)
  local label = M.label(plan, trial):gsub(", ", ","):gsub("[^%w_.,=+-]+", "-")
  return ("%03d-%s"):format(number, label:sub(1, MAX_NAME_BYTES))
end

---@param plan StudyPlan
---@param list StudyPoint[]
---@param unfinished? string why the study has not reached its end
---@return table study
---@return integer exit_code
local function conclude(plan, list, unfinished)
  local study = M.summary(plan, list)
  study.complete, study.incomplete_reason = not unfinished, unfinished
  return study, assert(M.program(plan.kind)).conclude(plan, study)
end

---Gives a finished run's summary, and perhaps a failure that must end the study after it. Or raises.
---@alias RunSource fun(trial: StudyTrial, name: string, number: integer): table, benchlua.Error?

---@class StudyResult
---@field study table summary.json
---@field exit_code integer
---@field failure? benchlua.Error what ended it early, for the caller to report
---@field dir? string

---@param plan StudyPlan
---@param source RunSource
---@param on_point? fun(point: StudyPoint, study: table) gets the study as it stands after each run
---@return StudyResult
function M.play(plan, source, on_point)
  local program, list = assert(M.program(plan.kind)), {}
  local function measure(trial)
    local name = folder_name(plan, trial, #list + 1)
    local summary, failure = source(trial, name, #list + 1)
    local point = points.new(trial, name, summary, program.MAX_ERROR_RATE)
    list[#list + 1] = point
    if failure then error(failure, 0) end
    if on_point then on_point(point, (conclude(plan, list, "it is still going, or was killed"))) end
    return point
  end
  local ok, raised = xpcall(program.run, errors.explain, plan, measure)
  local failure = not ok and raised or nil ---@type any
  local study, exit_code = conclude(plan, list, failure and failure.message)
  return { study = study, exit_code = failure and failure.code or exit_code, failure = failure }
end

return M
