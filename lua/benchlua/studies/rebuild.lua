-- `report` on a study: plays its plan again over the runs in its folder.
local archive = require("benchlua.studies.archive")
local documents = require("benchlua.results.documents")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local folder = require("benchlua.results.folder")
local html = require("benchlua.report.html")
local paths = require("benchlua.util.paths")
local points = require("benchlua.studies.points")
local stored = require("benchlua.results.stored")
local studies = require("benchlua.studies.study")

local M = {}

---@param dir string
---@return table? study the folder's summary, if it is a study's and can be read
local function earlier_summary(dir)
  local readable, study = pcall(documents.read, paths.join(dir, "summary.json"))
  if not (readable and study and study.kind and type(study.points) == "table") then return nil end
  for _, point in ipairs(study.points) do
    if type(point) ~= "table" or not stored.is_run_summary(point.summary) then return nil end
  end
  return study
end

---@param dir string
---@param plan StudyPlan
---@param earlier? table
---@return RunSource
local function stored_source(dir, plan, earlier)
  local wanted = figures.parse_all(plan.figures or {})
  return function(_, name, number)
    local run_dir = paths.join(dir, name)
    local summary, run = archive.finished_run(run_dir, wanted)
    if summary and run then
      folder.write_json(run_dir, "summary.json", summary)
      html.write(run_dir, summary, run)
    end
    -- The study's summary is all that is left of a run whose folder was removed.
    local copy = earlier and earlier.points[number]
    if summary then return summary end
    if copy and copy.dir == name then return copy.summary end
    local reason = earlier and #earlier.points == number - 1 and earlier.incomplete_reason
    error(errors.new(errors.EXIT.ok, reason or ("the run %s was not finished"):format(name)), 0)
  end
end

---A search or a plan chooses each run by those before it, and a later release may judge those otherwise. So it
---is played as it went.
---@param plan StudyPlan
---@param earlier? table
---@return fun(plan: StudyPlan, runner: StudyRunner)?
local function script_of(plan, earlier)
  if not ((plan.kind == "search" or plan.kind == "plan") and earlier) then return nil end
  for _, point in ipairs(earlier.points) do
    local value = type(point.params) == "table" and point.params[plan.over[#plan.over]]
    if type(value) ~= "number" or type(point.length or 1) ~= "number" then return nil end
  end
  return function(_, runner)
    for _, point in ipairs(earlier.points) do
      runner.measure({
        params = point.params,
        seed = point.seed,
        confirms = point.confirms,
        length = point.length,
        final = point.final,
      })
    end
    if earlier.complete then return end
    local last = runner.points[#runner.points]
    if last and last.pass == nil then points.give_up(last) end
    error(errors.new(errors.EXIT.ok, earlier.incomplete_reason or "it was not finished"), 0)
  end
end

---A comparison has no runs of its own, so its summary is taken as it stands.
---@param dir string
---@param study table
---@return StudyResult
local function as_it_stands(dir, study)
  if study.kind ~= "compare" and study.kind ~= "trend" then
    errors.usage("%s has lost its study.json. `benchlua report` still reads each run's own folder", dir)
  end
  if not pcall(require("benchlua.report.study_console").summary, study) then
    errors.usage("%s/summary.json is damaged: run `benchlua %s` again", dir, study.kind)
  end
  return { study = study, exit_code = require("benchlua.studies.many").exit_code(study) }
end

---@param dir string
---@param strict? boolean
---@return StudyResult? nil if the folder holds no study
function M.study(dir, strict)
  local document, earlier = archive.read_plan(dir), earlier_summary(dir)
  if not document then return earlier and as_it_stands(dir, earlier) end
  archive.lock(dir) -- until this process ends, as its caller goes on to write the summary and the page
  document.plan.strict = document.plan.strict or strict
  local plan = document.plan
  local result = studies.play(plan, stored_source(dir, plan, earlier), { script = script_of(plan, earlier) })
  local code = result.failure and result.failure.code
  if code == errors.EXIT.usage or code == errors.EXIT.write then error(result.failure, 0) end
  -- No gate may take an unfinished study for a pass.
  if code == errors.EXIT.ok then result.exit_code = errors.EXIT.threshold end
  return result
end

return M
