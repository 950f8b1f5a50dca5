-- Plays a study's program, and makes its summary. Where the runs come from is the caller's business:
-- a server, the folder of an earlier attempt, or a simulation.
local FORMAT = require("benchlua.record.fields").FORMAT
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local points = require("benchlua.studies.points")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local MODULES = { sweep = "sweep", search = "search", plan = "plan", ab = "ab", ["repeat"] = "repeated" }
local MAX_NAME_BYTES = 120
-- A proxy that buffers spoils most replies. A few in blocks are a hiccup, which another run may not have.
local HICCUP_SHARE = 0.5

---All that decides which runs a study makes. It is kept as study.json.
---@class StudyPlan
---@field kind "sweep"|"search"|"plan"|"ab"|"repeat"
---@field name string the scenario's
---@field mock boolean
---@field seed integer
---@field repeats integer runs of each point; for `ab`, pairs
---@field over string[] the names that it varies
---@field order? string[] the same names in the order of a sweep's loops, if that is another
---@field values? table<string, any[]> a sweep's, by name
---@field range? Range a search's
---@field sides? table<"a"|"b", { label: string }>
---@field tolerance? number
---@field figures? string[] those that `ab` was told to compare
---@field strict? boolean no INVALID run counts

---@class StudyProgram
---@field run fun(plan: StudyPlan, runner: StudyRunner) raises to end the study early
---@field conclude fun(plan: StudyPlan, study: table): integer adds its findings; gives the exit code
---@field count? fun(plan: StudyPlan): integer how many runs it makes, if that is known ahead
---@field max_error_rate? number see PointRules
---@field precise? fun(points: StudyPoint[]): Figure[] see PointRules
---@field usable? fun(point: StudyPoint): boolean whether an INVALID run will do; default: if it passes or fails

---How a program gets its runs.
---@class StudyRunner
---@field measure fun(trial: StudyTrial): StudyPoint makes a run, again and again while the client spoils it
---@field remake fun(point: StudyPoint): StudyPoint? the run that replaces it; nil if it has no retry left
---@field points StudyPoint[] so far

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
  if label == "" then return ("seed %d"):format(trial.seed) end
  return label .. (trial.confirms and " again" or "") .. study_digest.length(trial)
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
---The third value is true for a run of an earlier attempt, which will not do once it is asked for `again`.
---@alias RunSource fun(trial: StudyTrial, name: string, number: integer, again: boolean?): table, benchlua.Error?, boolean?

---@class StudyResult
---@field study table summary.json
---@field exit_code integer
---@field failure? benchlua.Error what ended it early, for the caller to report
---@field dir? string

---@class PlayOptions
---@field retries? integer how often a run that the client spoiled is made again; default: 0
---@field on_point? fun(point: StudyPoint, study: table) gets the study as it stands after each run
---@field script? fun(plan: StudyPlan, runner: StudyRunner) chooses the runs, in place of the plan's program

---@param plan StudyPlan
---@param source RunSource
---@param options PlayOptions
---@return StudyRunner
local function open_lab(plan, source, options)
  local program, list, orders = assert(M.program(plan.kind)), {}, {}
  local rules = { strict = plan.strict, max_error_rate = program.max_error_rate, precise = program.precise }
  local retries = options.retries or 0
  local function take(order, again)
    local summary, failure, earlier = source(order.trial, order.name, order.number, again)
    local point = points.new(order.trial, order.name, summary, rules)
    list[order.number], orders[point] = point, order
    order.tries = order.tries + (earlier and 0 or 1)
    if failure then error(failure, 0) end
    if options.on_point then
      options.on_point(point, (conclude(plan, list, "it is still going, or was killed")))
    end
    return point
  end
  local function is_usable(point)
    if (points.unsound_share(point) or 1) < HICCUP_SHARE then return false end
    if program.usable and not plan.strict then return program.usable(point) end
    return point.pass ~= nil
  end
  local runner = { points = list }
  function runner.remake(point)
    local order = orders[point]
    if order.tries > retries then return nil end
    repeat
      point = take(order, true)
    until is_usable(point) or order.tries > retries
    return point
  end
  function runner.measure(trial)
    local number = #list + 1
    local point = take({ trial = trial, number = number, name = folder_name(plan, trial, number), tries = 0 })
    return not is_usable(point) and runner.remake(point) or point
  end
  return runner
end

---@param plan StudyPlan
---@param source RunSource
---@param options? PlayOptions
---@return StudyResult
function M.play(plan, source, options)
  options = options or {}
  local runner = open_lab(plan, source, options)
  local list, script = runner.points, options.script or assert(M.program(plan.kind)).run
  local ok, raised = xpcall(script, errors.explain, plan, runner)
  local failure = not ok and raised or nil ---@type any
  local study, exit_code = conclude(plan, list, failure and failure.message)
  return { study = study, exit_code = failure and failure.code or exit_code, failure = failure }
end

return M
