-- A run in shards: this process is one of them, or the parent of several, and the last to end merges.
local MAX_SHARDS = require("benchlua.results.parts").MAX_SHARDS
local cleanup = require("benchlua.run.cleanup")
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local fs = require("benchlua.native.fs")
local lifecycle = require("benchlua.run.lifecycle")
local limits = require("benchlua.run.limits")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local read = require("benchlua.results.read")
local rendezvous = require("benchlua.run.shards.rendezvous")
local result = require("benchlua.run.result")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")

local EXIT = errors.EXIT
local MAX_WORKERS = 1024

local split = {}

---@param scenario Scenario
---@param options CommandOptions
---@param indexes integer[] this process's shards
---@return string dir
local function claim_folder(scenario, options, indexes)
  if not options.shard then return folder.claim(options.out or nil, scenario.name) end
  local job = options.job or options.start_at and options.salt and ("%d"):format(options.start_at)
  local dir = options.out or job and folder.default_name(job, scenario.name)
  if not dir then
    errors.usage("shards meet in a folder that they share: name it with --out, or give --salt and --start-at")
  end
  ---@cast dir string
  local is_run = fs.stat(paths.join(dir, "requests.jsonl")) or fs.stat(paths.join(dir, "summary.json"))
  for _, index in ipairs(indexes) do
    if is_run or folder.holds_results(paths.join(dir, "shard-" .. index)) then folder.refuse(dir) end
  end
  return dir
end

---The failure that decides the exit code, as it would in one process.
---@param endings table<integer, ShardEnding>
---@param count integer
---@return benchlua.Error?
local function worst_failure(endings, count)
  for _, code in ipairs({ EXIT.write, EXIT.usage, EXIT.probe }) do
    for index = 0, count - 1 do
      local ending = endings[index]
      if ending and ending.code == code and ending.message then
        return errors.new(code, tostring(ending.message), ending.kind)
      end
    end
  end
  return nil
end

---@param dir string
---@param options CommandOptions
---@param failure? benchlua.Error
---@return RunResult
local function merge(dir, options, failure)
  local collector = require("benchlua.report.collector").new()
  local summary, run = read.summarize(dir, options.figures, collector)
  local merged = { summary = summary, run = run, dir = dir, failure = failure }
  -- A shard that died must not pass unnoticed, any more than a single process that did.
  return result.conclude(merged, collector, options.strict or not summary.complete)
end

---@param meeting Rendezvous
---@param options CommandOptions
---@param own? RunResult of this process's shard, if it has no workers
---@param failure? benchlua.Error
---@return RunResult
local function conclude(meeting, options, own, failure)
  local dir, endings = meeting.dir, meeting:endings()
  local turn = options.shard and meeting:turn_to_merge() or "mine"
  if not options.shard then meeting:close() end
  if turn == "mine" then return merge(dir, options, failure or worst_failure(endings, meeting.count)) end
  if turn == "nobody's" then
    log.note("once every shard-I folder is in %s, `benchlua report %s` merges and judges them", dir, dir)
    if own then return own end
  end
  return result.conclude({ partial = true, summary = {}, run = {}, dir = dir, failure = failure })
end

---@param path string the scenario's
---@param scenario Scenario
---@param options CommandOptions
---@param meeting Rendezvous
---@param indexes integer[]
---@return RunResult
local function run_shards(path, scenario, options, meeting, indexes)
  cleanup.defer_interrupts()
  for _, index in ipairs(indexes) do
    meeting:join(index)
  end
  options.salt = options.salt or meeting:agree_on_salt(lifecycle.new_salt())
  local own, failure, measured
  if #indexes == 1 then
    own, failure = require("benchlua.run.shards.worker").run(function()
      return scenario
    end, tables.copy(options), meeting, indexes[1])
    measured = own
  else
    require("benchlua.run.shards.workers").run(path, scenario, options, meeting, indexes)
    measured, failure = folder.holds_results(meeting.dir), worst_failure(meeting:endings(), meeting.count)
  end
  if measured then return conclude(meeting, options, own, failure) end
  meeting:abandon()
  folder.release(meeting.dir)
  system.raise_if_interrupted()
  error(failure or errors.new(EXIT.probe, "the workers died before the start"), 0)
end

---Raises if nothing came to be measured.
---@param path string the scenario's
---@param scenario Scenario
---@param given CommandOptions
---@return RunResult
function split.run(path, scenario, given)
  local options, indexes = tables.copy(given), {}
  local shard, workers = options.shard or { index = 0, count = 1 }, options.workers or 1
  local count = shard.count * workers
  if workers > MAX_WORKERS or count > MAX_SHARDS then
    errors.usage("a run has at most %d workers on a machine, and %d shards", MAX_WORKERS, MAX_SHARDS)
  end
  for i = 1, workers do
    indexes[i] = shard.index * workers + i - 1
  end
  limits.in_flight(scenario, { index = indexes[1], count = count })
  options.one_machine = not options.shard
  local meeting = rendezvous.new(claim_folder(scenario, options, indexes), count, options)
  return cleanup.within(run_shards, path, scenario, options, meeting, indexes)
end

return split
