-- Which shard this process is, as Slurm or Kubernetes says.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local log = require("benchlua.util.log")
local variable = require("benchlua.util.shell").variable

local scheduler = {}

---@param index_name string
---@param count_name string
---@return { index: integer, count: integer }?
local function shard_from(index_name, count_name)
  local index, count = variable(index_name), variable(count_name)
  if not (index and count) then return nil end
  if not (index:find("^%d+$") and count:find("^%d+$") and tonumber(index) < tonumber(count)) then
    errors.usage(
      "%s=%s and %s=%s name no shard: the first counts from 0, and must be below the second",
      index_name,
      index,
      count_name,
      count
    )
  end
  return tonumber(count) > 1 and { index = tonumber(index), count = tonumber(count) } or nil
end

---`srun --pty bash` gives its shell the variables of task 0, though no other task will run what is typed there.
---@return boolean
local function in_interactive_shell()
  if not variable("SLURM_PTY_PORT") or variable("SLURM_PROCID") ~= "0" then return false end
  -- The tasks of an `srun` that is typed into that shell inherit the port, but have no terminal.
  local stat, task = fs.read("/proc/self/stat") or "", variable("SLURM_TASK_PID")
  local process, terminal = stat:match("^(%d+) .*%) %S+ %S+ %S+ %S+ (%S+)")
  return not task or task ~= process and terminal ~= "0"
end

---@return { index: integer, count: integer }? shard
---@return string? job a name that all shards of this run share, and no other run
function scheduler.shard()
  -- Not SLURM_NTASKS: a batch script has that too, though it runs once.
  local shard = shard_from("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
  if shard and in_interactive_shell() then
    log.note("this is an interactive Slurm shell, so the run is not split over its %d tasks", shard.count)
    return nil
  elseif shard then
    if shard.index == 0 then
      local message =
        "Slurm's step has %d tasks, so this is one of %d shards; to run alone, unset SLURM_PROCID"
      log.note(message, shard.count, shard.count)
    end
    local job, restarts = variable("SLURM_JOB_ID"), variable("SLURM_RESTART_COUNT")
    local step = (variable("SLURM_STEP_ID") or "0") .. (restarts and "." .. restarts or "")
    return shard, job and ("slurm-%s.%s"):format(job, step)
  end
  if variable("JOB_COMPLETION_INDEX") and not variable("BENCHLUA_SHARDS") then
    log.warn(
      "this pod of an Indexed Job sends the whole load; to split it, set BENCHLUA_SHARDS to the Job's completions"
    )
  end
  return shard_from("JOB_COMPLETION_INDEX", "BENCHLUA_SHARDS")
end

return scheduler
