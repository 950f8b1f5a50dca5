-- A study's folder: study.json, a folder for each run, and the summary and page above them.
local FORMAT = require("benchlua.record.fields").FORMAT
local documents = require("benchlua.results.documents")
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local folder = require("benchlua.results.folder")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local paths = require("benchlua.util.paths")
local read = require("benchlua.results.read")
local stored = require("benchlua.results.stored")
local studies = require("benchlua.studies.study")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

local PLAN_FILE = "study.json"

local shape = json.shape({ "format", "plan", "conditions" })

---What else must be the same for two runs to belong to one study, by the name that a user knows it by.
---@alias Conditions table<string, any>

---@param value any
---@param member_type? string
---@return boolean
local function is_list(value, member_type)
  for key, member in pairs(type(value) == "table" and value or {}) do
    if type(key) ~= "number" or type(member) ~= (member_type or type(member)) then return false end
  end
  return type(value) == "table"
end

---@param range any
---@return boolean
local function is_range(range)
  if type(range) ~= "table" or not (range.low and range.precision) then return false end
  for _, key in ipairs({ "low", "high", "precision", "max_length" }) do
    if type(range[key] or 1) ~= "number" or (range[key] or 1) <= 0 then return false end
  end
  return true
end

---@param plan table
---@return boolean
local function is_fleet_plan(plan)
  local range = { low = plan.demand, precision = plan.precision, max_length = plan.max_length or 0 }
  if not (is_range(range) and type(plan.headroom) == "number" and is_list(plan.settings, "table")) then
    return false
  end
  for _, setting in ipairs(plan.settings) do
    if
      type(setting.params) ~= "table" or not is_list({ setting.price or 1, setting.gpus or 1 }, "number")
    then
      return false
    end
  end
  return plan.settings[1] ~= nil and plan.over[#plan.over] == "rate"
end

---@param plan any
---@return boolean
local function is_plan(plan)
  if type(plan) ~= "table" or not (studies.program(plan.kind) and is_list(plan.over, "string")) then
    return false
  end
  if type(plan.seed) ~= "number" or type(plan.repeats) ~= "number" or plan.repeats < 1 then return false end
  for _, name in ipairs(type(plan.order) == "table" and plan.order or { plan.order }) do
    if type(plan.values) ~= "table" or not is_list(plan.values[name]) then return false end
  end
  if plan.kind == "search" then return #plan.over == 1 and is_range(plan.range) end
  if plan.kind == "plan" then return is_fleet_plan(plan) end
  for _, name in ipairs(plan.over) do
    if type(plan.values) ~= "table" or not is_list(plan.values[name]) then return false end
  end
  if plan.kind ~= "ab" then return true end
  local sides = type(plan.sides) == "table" and plan.sides or {}
  return type(plan.tolerance) == "number"
    and type(sides.a) == "table"
    and type(sides.b) == "table"
    and pcall(figures.parse_all, plan.figures or {})
end

---@param dir string
---@return { plan: StudyPlan, conditions: Conditions }? nil if the folder has no study.json
function M.read_plan(dir)
  local path = paths.join(dir, PLAN_FILE)
  local document = documents.read(path)
  if document and not (is_plan(document.plan) and type(document.conditions) == "table") then
    errors.usage("%s is damaged. `benchlua report` still reads each run's own folder", path)
  end
  return document
end

---@param kept table<string, any>
---@param wanted table<string, any>
---@return string? key the first whose values differ
local function first_difference(kept, wanted)
  wanted = json.decode(json.encode(wanted))
  for _, map in ipairs({ wanted, kept }) do
    for _, key in ipairs(text.sorted_keys(map)) do
      if json.encode({ kept[key] }) ~= json.encode({ wanted[key] }) then return key end
    end
  end
  return nil
end

-- stylua: ignore
local PLAN_WORDS = {
  kind = "command", name = "scenario", repeats = "number of repeats", over = "--over", values = "--over",
  range = "range, --precision or --max-length", sides = "pair of servers", figures = "--figure",
  settings = "--over, --price or --gpus", max_length = "--max-length",
}

---@param document { plan: StudyPlan, conditions: Conditions }
---@param plan StudyPlan
---@param conditions Conditions
---@return string? what makes this another study
local function mismatch(document, plan, conditions)
  local kept = tables.copy(document.plan)
  -- Release 1.0 lengthened no run, and kept --strict for --repeat alone.
  if kept.range and plan.range and not kept.range.max_length then
    kept.range = tables.merge(kept.range, { max_length = plan.range.max_length })
  end
  kept.strict = plan.strict
  local key = kept.kind ~= plan.kind and "kind" or first_difference(kept, plan)
  return key and (PLAN_WORDS[key] or ("--" .. key)) or first_difference(document.conditions, conditions)
end

---@param plan StudyPlan
---@param conditions Conditions
---@return string dir the newest under results/ that holds this study
local function find_latest(plan, conditions)
  local names = fs.list("results") or {}
  for i = #names, 1, -1 do
    local dir = paths.join("results", names[i])
    local readable, document = pcall(M.read_plan, dir)
    if readable and document and not mismatch(document, plan, conditions) then return dir end
  end
  return errors.usage("results/ holds no study made by this command: name its folder, as in --resume DIR")
end

---Two writers would both load the server, and overwrite each other's runs.
---@param dir string
---@return function unlock
function M.lock(dir)
  return fs.lock(dir)
    or errors.usage("%s is in use by another benchlua: wait for it to end, or stop it, and try again", dir)
end

---@param dir string
---@param plan StudyPlan
---@param conditions Conditions
local function write_plan(dir, plan, conditions)
  folder.write_json(dir, PLAN_FILE, shape({ format = FORMAT, plan = plan, conditions = conditions }))
end

---@param out? string
---@param plan StudyPlan
---@param conditions Conditions
---@return string dir
---@return function unlock
function M.create(out, plan, conditions)
  local started = out and fs.stat(paths.join(out, PLAN_FILE))
  local dir = started and out or folder.claim(out, ("%s-%s"):format(plan.name, plan.kind))
  local unlock = M.lock(dir)
  if fs.stat(paths.join(dir, PLAN_FILE)) then
    errors.usage(
      "%s holds results already: add --resume to go on with that study, or name another --out",
      out
    )
  end
  write_plan(dir, plan, conditions)
  return dir, unlock
end

---A folder that is named and holds nothing yet is started, so that a CI job can always say --resume.
---@param dir? string default: the latest such study
---@param plan StudyPlan
---@param conditions Conditions
---@return string dir
---@return function unlock
function M.resume(dir, plan, conditions)
  dir = dir or find_latest(plan, conditions)
  local document = M.read_plan(dir)
  if not document then return M.create(dir, plan, conditions) end
  local unlock = M.lock(dir)
  local differs = mismatch(document, plan, conditions)
  if differs then
    errors.usage(
      "cannot resume %s: it was started with another %s. Repeat that command, or start anew with another --out",
      dir,
      differs
    )
  end
  write_plan(dir, plan, conditions)
  return dir, unlock
end

---Removes a study's folder if no run left anything in it, so that its name can be used again.
---@param dir string
---@return boolean removed
function M.discard_if_empty(dir)
  if #(fs.list(dir) or {}) > 1 then return false end
  os.remove(paths.join(dir, PLAN_FILE))
  folder.release(dir)
  return true
end

---@param run_dir string
---@param wanted Figure[]
---@return table? summary of the run, if it reached its end
---@return table? run its run.json, if it has its raw records
function M.finished_run(run_dir, wanted)
  local summary, run
  if read.has_records(run_dir) then
    summary, run = read.summarize(run_dir, wanted)
  else
    summary = documents.read(paths.join(run_dir, "summary.json"))
  end
  if summary and stored.is_run_summary(summary) and summary.complete then return summary, run end
  return nil
end

---Frees a run's name for another try. What the last one wrote is kept beside it.
---@param run_dir string
---@return integer earlier tries
function M.set_aside(run_dir)
  local tries = 0
  while fs.stat(("%s.try-%d"):format(run_dir, tries + 1)) do
    tries = tries + 1
  end
  if not fs.stat(run_dir) then return tries end
  local moved, why = os.rename(run_dir, ("%s.try-%d"):format(run_dir, tries + 1))
  if not moved then errors.raise(errors.EXIT.write, "cannot set aside %s", why) end
  return tries + 1
end

---@param dir string
---@param study table
---@param axes? { x: string?, y: string? }
function M.write(dir, study, axes)
  folder.write_json(dir, "summary.json", study)
  require("benchlua.report.html").write_study(dir, study, axes)
end

return M
