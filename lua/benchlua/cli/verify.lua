-- `benchlua verify URL|SCENARIO.lua`: do the answers stay right under load?
local code_sets = require("benchlua.verify.codes")
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local options = require("benchlua.cli.options")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local phases = require("benchlua.verify.phase")
local rng = require("benchlua.api.rng")
local runs = require("benchlua.run")
local summaries = require("benchlua.verify.summary")
local tables = require("benchlua.util.tables")

local IDLE_REQUESTS = 100
-- stylua: ignore
local UNUSED_FLAGS = lists.set({
  "repeat", "same-prompts", "slo", "threshold", "baseline", "strict", "dry-run", "gpus", "workers", "shard",
  "start-at", "shard-timeout",
})
local SCENARIO = [[
-- The load of `benchlua verify`, which adds a code and a question to each prompt.
local bl = require("benchlua")

local input = bl.param("input", 96, "tokens in each prompt")
local output = bl.param("output", 64, "tokens in each reply, at most")
local concurrency = bl.param("concurrency", 32, "requests in flight")

return bl.scenario({
  dataset = function(ctx)
    -- Half of each prompt is a prefix that all share, so that the prefix cache takes part.
    local system, own = ctx:text(math.ceil(input / 2), "system"), ctx:text(math.ceil(input / 2))
    return { messages = { { role = "system", content = system }, { role = "user", content = own } }, max_tokens = output }
  end,
  load = {
    concurrency = concurrency,
    requests = math.max(400, 4 * concurrency),
  },
})
]]

local parser = parsers.new(
  "verify",
  "Plant a code in each prompt and ask for it back, first idle and then under load. Exit 1 if a reply holds "
    .. "another request's code, or if load brings more wrong answers, loops or malformed JSON."
)
options.add(parser, UNUSED_FLAGS)
parser:flag("--quiet -q", "Show no progress; warnings and results still come.")
parser:flag("--json", "Print summary.json in place of the table.")

local M = { parser = parser }

---@param run fun(phase: Phase, out: string|false)
---@param codes Codes
---@return ReplyForm[] forms half of them text, and the rest what else the server takes
local function forms_taken(run, codes)
  local trial, forms = phases.new("trial", codes, { "text", "json", "tool" }, 3), { "text", "text" }
  run(trial, false)
  for _, form in ipairs({ "json", "tool" }) do
    forms[#forms + 1] = trial.answered[form] and form or nil
    if not trial.answered[form] then
      log.note("the server refuses to answer in %s form, so that is not asked for", form)
    end
  end
  return forms
end

---@param args table
---@return integer exit_code
function M.main(args)
  log.quiet = log.quiet or args.quiet or false
  local wish = { name = "verify", source = SCENARIO }
  local overrides, given = options.read(args, wish)
  given.shard, given.salt = nil, given.salt or require("benchlua.run.lifecycle").new_salt()
  local dir, codes = folder.claim(args.out, "verify"), code_sets.new(rng.key(0, given.salt))
  local function run(phase, out)
    if out then log.note("%s run", phase.name) end
    local own = { out = out, observers = { phase }, quiet = given.quiet or not out }
    local result = runs.file(args.scenario, overrides, tables.merge(given, own), function(scenario)
      phase:adapt(scenario)
    end)
    if result.failure then error(result.failure, 0) end
    if not result.summary.complete then
      errors.raise(
        result.exit_code,
        "the %s run ended early: %s",
        phase.name,
        result.summary.incomplete_reason
      )
    elseif phase.findings.replies == 0 then
      errors.raise(errors.EXIT.probe, "no request of the %s run got a reply", phase.name)
    end
  end
  local tried, forms = pcall(forms_taken, run, codes)
  if not tried then
    folder.release(dir)
    error(forms, 0)
  end
  local idle, loaded = phases.new("idle", codes, forms, IDLE_REQUESTS), phases.new("loaded", codes, forms)
  run(idle, paths.join(dir, "idle"))
  run(loaded, paths.join(dir, "loaded"))
  local summary = summaries.of(idle, loaded, given.mock ~= nil)
  folder.write_json(dir, "summary.json", summary)
  log.out(args.json and json.pretty(summary) .. "\n" or summaries.console(summary))
  log.note(
    "results: %s%s",
    dir,
    summary.pass and "" or "; `benchlua show " .. dir .. "/loaded` prints the replies"
  )
  return summary.pass and errors.EXIT.ok or errors.EXIT.threshold
end

return M
