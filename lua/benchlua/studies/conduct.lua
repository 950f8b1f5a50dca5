-- Carries a study out against a server, keeping each run as it ends.
local archive = require("benchlua.studies.archive")
local describe = require("benchlua.results.describe")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local folder = require("benchlua.results.folder")
local hash = require("benchlua.native.hash")
local json = require("benchlua.util.json")
local runs = require("benchlua.run")
local log = require("benchlua.util.log")
local merit = require("benchlua.studies.merit")
local outcome = require("benchlua.metrics.outcome")
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local studies = require("benchlua.studies.study")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")

local M = {}

---@class StudyJob
---@field plan StudyPlan
---@field path string the scenario's file
---@field scenario Scenario as its first run has it
---@field overrides Overrides those of the command line
---@field options CommandOptions
---@field prepare fun(trial: StudyTrial): Overrides, table<string, string>? a run's own, and its mock's flags
---@field resume? boolean
---@field retries integer
---@field axes? { x: string?, y: string? }

-- Keys and headers may be renewed between attempts, and scraping changes no figure of the load.
local COMPARED_FLAGS =
  { "url", "backend", "model", "tokenizer", "rate", "concurrency", "requests", "duration" }

---@param job StudyJob
---@return Conditions
local function conditions_of(job)
  local options, params = job.options, {}
  for name, value in pairs(job.scenario.params) do
    if not (type(value) == "string" and secrets.is_secret_name(name)) then params[name] = value end
  end
  local conditions = {
    ["text of the scenario"] = hash.hex(hash.sha256((describe.source(job.scenario.source):gsub("%s+", " ")))),
    ["-p"] = secrets.redact(json.encode(params)),
    ["--mock-option"] = options.mock and secrets.redact(json.encode(options.mock)) or nil,
    ["--serve"] = job.overrides.server and secrets.redact(job.overrides.server.command),
    ["--slo"] = job.overrides.slo,
    ["--threshold"] = (job.overrides.thresholds or {})[1] and job.overrides.thresholds,
    ["--gpus"] = job.overrides.gpus,
    ["--baseline"] = options.baseline,
    ["--same-prompts"] = options.same_prompts or nil,
  }
  for _, flag in ipairs(COMPARED_FLAGS) do
    conditions["--" .. flag] = job.overrides[flag] and secrets.redact(tostring(job.overrides[flag]))
  end
  return conditions
end

---@param job StudyJob
---@param trial StudyTrial
---@param number integer
---@param tries integer earlier ones of this run, whose prompts the server may have cached
---@return Overrides
---@return CommandOptions
function M.settings_for(job, trial, number, tries)
  local overrides, mock = job.prepare(trial)
  local options = tables.copy(job.options)
  overrides = tables.merge(overrides, { length = trial.length })
  options.mock, options.seed, options.repeats = mock or options.mock, trial.seed, nil
  options.salt = options.salt and ("%s-%d%s"):format(options.salt, number, ("+"):rep(tries))
  options.fresh_opening, options.figures = not options.same_prompts, figures.parse_all(job.plan.figures or {})
  return overrides, options
end

---@param job StudyJob
---@param dir string
---@return RunSource
local function run_source(job, dir)
  local plan, start_at = job.plan, job.options.start_at
  local count = assert(studies.program(plan.kind)).count
  local of_count = count and (" of %d"):format(count(plan)) or ""
  return function(trial, name, number, again)
    system.raise_if_interrupted()
    local run_dir = paths.join(dir, name)
    local readable, kept, kept_run = false, nil, nil
    if not again then
      readable, kept, kept_run = pcall(archive.finished_run, run_dir, figures.parse_all(plan.figures or {}))
    end
    kept = readable and kept and not outcome.nothing_succeeded(kept) and kept or nil
    local remark = kept and " (made earlier)" or again and " (once more, as noise spoiled it)" or ""
    log.note("run %d%s: %s%s", number, of_count, studies.label(plan, trial), remark)
    if kept and kept_run and job.options.short_context then job.options.short_context:follow(kept_run) end
    if kept then return kept, nil, true end
    local overrides, options = M.settings_for(job, trial, number, archive.set_aside(run_dir))
    options.out, options.start_at, start_at = run_dir, start_at, nil
    local result = runs.file(job.path, overrides, options)
    if result.summary.server_failure then return result.summary end
    if result.summary.complete then return result.summary, result.failure end
    system.raise_if_interrupted()
    local code = result.exit_code > errors.EXIT.threshold and result.exit_code or errors.EXIT.invalid
    error(
      result.failure
        or errors.new(code, ("the run %s ended early: %s"):format(name, result.summary.incomplete_reason)),
      0
    )
  end
end

---@param plan StudyPlan
---@param point StudyPoint
---@return string
local function result_in_words(plan, point)
  if point.pass == nil then return "INVALID" end
  local summary = point.summary
  local flaw = merit.failed_more({ summary }, 0) or merit.missed_slo({ summary })
  local judged = summary.thresholds[1] or plan.kind == "search" or plan.kind == "plan"
  return (point.why or (judged and "passes" or "done") .. (flaw and ", but " .. flaw or ""))
    .. (summary.verdict.valid and "" or " (the client was noisy, but too little to change this result)")
end

---A later run can overturn an earlier one's result, by showing what the server serves at its limit.
---@param plan StudyPlan
---@return fun(made: StudyPoint, list: StudyPoint[]) tell is given a new run, and all runs as they are judged now
function M.narrator(plan)
  local passed = {}
  return function(made, list)
    local latest, overturned = made, {}
    for _, point in ipairs(list) do
      if point.dir == made.dir then
        latest = point
      elseif passed[point.dir] ~= nil and point.pass ~= nil and passed[point.dir] ~= point.pass then
        overturned[#overturned + 1] = point
      end
      passed[point.dir] = point.pass
    end
    log.note("  %s", result_in_words(plan, latest))
    for _, point in ipairs(overturned) do
      local words = point.why and "no longer counts: it " .. point.why or "passes after all"
      log.note("  %s %s", studies.label(plan, point), words)
    end
  end
end

---@param job StudyJob
---@return StudyResult
function M.run(job)
  local open = job.resume and archive.resume or archive.create
  local dir, unlock = open(job.options.out or nil, job.plan, conditions_of(job))
  system.defer_interrupts(true)
  local tell = M.narrator(job.plan)
  local function on_point(point, study)
    tell(point, study.points)
    folder.write_json(dir, "summary.json", study)
  end
  local result = studies.play(job.plan, run_source(job, dir), { retries = job.retries, on_point = on_point })
  if result.failure and archive.discard_if_empty(dir) then
    unlock()
    error(result.failure, 0)
  end
  local written, why = xpcall(archive.write, errors.explain, dir, result.study, job.axes)
  unlock()
  system.defer_interrupts(false)
  if not written then
    result.failure, result.exit_code = why, errors.EXIT.write
  end
  result.dir = dir
  return result
end

return M
