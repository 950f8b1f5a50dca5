-- What the commands that make several runs share: their flags, and their course from plan to exit code.
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local secrets = require("benchlua.util.secrets")

local M = {}

local MAX_RUNS, DEFAULT_RETRIES = 10000, 3

-- stylua: ignore
M.FLAGS = {
  { "--resume", "DIR", "Go on from the finished runs in DIR. Default: --out, or the latest such study.", args = "?" },
  { "--retries", "N", "How often to make a run again that the client spoiled. Default: 3." },
}

M.COMPARISON_FLAGS = {
  { "--tolerance", "SHARE", "A smaller change is no regression. Default: 5%." },
  { "--figure", "NAME", "Compare these in place of the usual figures.", count = "*" },
}

---@param flag string
---@param given? string
---@param least number
---@return number share 5% if none is given
function M.share(flag, given, least)
  local percent = given and tonumber(given:match("^(.-)%s*%%$"))
  local share = not given and 0.05 or percent and percent / 100 or tonumber(given)
  if not (share and share >= least and share < 1) then
    errors.usage(
      "--%s needs a share from %g%% to under 100%%, such as 5%% or 0.05, not `%s`",
      flag,
      least * 100,
      given
    )
  end
  return share --[[@as number]]
end

---@param given string[]
---@return string[]? names in their one spelling
function M.figures(given)
  local names = lists.map(given, function(name)
    local figure, why = require("benchlua.metrics.figures").parse(name)
    return figure and figure.name or errors.usage("--figure %s: %s", name, why)
  end)
  return names[1] and lists.unique(names)
end

---@param args table of `compare` or `trend`
---@return TrendSettings
function M.comparison_settings(args)
  return {
    last = parsers.whole_number("last", args.last, 1),
    tolerance = M.share("tolerance", args.tolerance, 0),
    figures = M.figures(args.figure),
    allow_unlike = args.allow_unlike,
  }
end

---Gives a folder to a study that made no runs of its own.
---@param args table
---@param result StudyResult
function M.save(args, result)
  result.dir = require("benchlua.results.folder").claim(args.out, result.study.kind)
  require("benchlua.studies.archive").write(result.dir, result.study)
end

---Prints a study's result and writes its exports.
---@param args table
---@param result StudyResult
---@return integer exit_code
function M.deliver(args, result)
  local console = require("benchlua.report.study_console").summary(result.study)
  outputs.study(args, result.study, console, result.dir or args.dir)
  if result.dir then log.note("results: %s", result.dir) end
  return result.exit_code
end

---A job without its plan, whose runs differ by the values that they are given.
---@param args table
---@param wish? ScenarioWish
---@return table job
---@return Varied
function M.varying(args, wish)
  local overrides, options = require("benchlua.cli.options").read(args, wish)
  local varied = require("benchlua.studies.varied").new(args.scenario, overrides)
  local function prepare(trial)
    return varied:apply(trial.params)
  end
  return { overrides = overrides, options = options, prepare = prepare }, varied
end

---Loads the scenario with each of the values, so that none is refused hours into the study.
---@param job StudyJob
---@param trials StudyTrial[]
local function check(job, trials)
  local options = job.options
  if options.shard then
    errors.usage(
      "a study cannot be split into shards, by --shard or by a scheduler's tasks: start it once, with --workers"
    )
  end
  for _, trial in ipairs(trials) do
    local scenario = require("benchlua.run.scenario_file").file(job.path, (job.prepare(trial)))
    require("benchlua.run.checks").thresholds(scenario, options.baseline ~= nil or options.dry_run == true)
    if scenario.server and not options.mock then require("benchlua.run.server").setting(scenario) end
    job.scenario = job.scenario or scenario
  end
end

---@param job StudyJob
---@param trials StudyTrial[]
local function dry_run(job, trials)
  local plan = job.plan
  for number, trial in ipairs(trials) do
    local scenario = require("benchlua.run.scenario_file").file(job.path, (job.prepare(trial)))
    local command = not job.options.mock and require("benchlua.run.server").setting(scenario) or ""
    local label = plan.kind == "plan"
        and require("benchlua.report.study_digest").label(trial.params, lists.without(plan.over, "rate"))
      or require("benchlua.studies.study").label(plan, trial)
    log.note("setting %d of %d: %s", number, #trials, label ~= "" and label or "the server as it is")
    if command ~= "" then log.note("  server: %s", secrets.redact(command)) end
  end
  if plan.kind == "plan" then
    log.note("a plan finds each setting's rate; a dry run shows requests at rate=1")
  end
  for number, trial in ipairs(trials) do
    local overrides, options = require("benchlua.studies.conduct").settings_for(job, trial, number, 0)
    log.note("requests of %s", require("benchlua.studies.study").label(job.plan, trial))
    options.mock_url = options.mock and "http://mock" or nil
    require("benchlua.run.dry_run")(require("benchlua.run.scenario_file").file(job.path, overrides), options)
  end
end

---@param args table
---@param job table a StudyJob that lacks its plan, and what the command line and the scenario tell
---@param plan table
---@param trials table[] one for each setting that is known ahead, without its seed
---@return integer exit_code
function M.conduct(args, job, plan, trials)
  local options = job.options
  job.plan = plan
  plan.seed, plan.repeats, job.path = options.seed or 0, plan.repeats or options.repeats or 1, args.scenario
  plan.strict, job.retries =
    options.strict, parsers.whole_number("retries", args.retries, 0) or DEFAULT_RETRIES
  if #trials * plan.repeats > MAX_RUNS then
    errors.usage("that would be %d runs, and a study makes at most %d", #trials * plan.repeats, MAX_RUNS)
  end
  for _, trial in ipairs(trials) do
    trial.seed = plan.seed
  end
  check(job, trials)
  plan.figures = M.figures(args.figure or {})
  plan.name, plan.mock = secrets.redact(job.scenario.name), plan.mock or options.mock ~= nil
  job.axes, job.resume = outputs.axes(args, plan.over), args.resume ~= nil
  local resumed = args.resume and args.resume[1]
  if resumed and options.out and resumed ~= options.out then
    errors.usage("--resume %s and --out %s name two folders: give one", resumed, options.out)
  end
  options.out = resumed or options.out
  if options.dry_run then
    dry_run(job, trials)
    return 0
  end
  options.observers = outputs.prepare(args)
  local result = require("benchlua.studies.conduct").run(job)
  local exit_code = M.deliver(args, result)
  if result.failure then
    log.error(
      ("%s\nTo go on, repeat the command with --resume %s"):format(result.failure.message, result.dir)
    )
  end
  return exit_code
end

return M
