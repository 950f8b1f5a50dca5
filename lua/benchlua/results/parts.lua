-- The parts of a stored run: its own folder, or one for each shard. Checks that they belong together.
local documents = require("benchlua.results.documents")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lines = require("benchlua.results.lines")
local lists = require("benchlua.util.lists")
local paths = require("benchlua.util.paths")
local text = require("benchlua.util.text")

local M = {}

M.MAX_SHARDS = 100000

-- stylua: ignore
local RUN_TYPES = {
  name = "string", command = "table", params = "table", host = "table", versions = "table", started_unix_s = "number",
}

---@param value any
---@param member_type string
---@return boolean
local function is_table_of(value, member_type)
  if type(value) ~= "table" then return value == nil end
  for _, member in pairs(value) do
    if type(member) ~= member_type then return false end
  end
  return true
end

---@param run table
---@return string? field the first that the reducer could not use
local function damaged_field(run)
  local scenario, shard = run.scenario, run.shard
  if type(scenario) ~= "table" then return "scenario" end
  for _, field in ipairs(text.sorted_keys(RUN_TYPES)) do
    if run[field] ~= nil and type(run[field]) ~= RUN_TYPES[field] then return field end
  end
  if not is_table_of(scenario.thresholds, "string") then return "scenario.thresholds" end
  if not lines.is_targets(scenario.targets or {}) then return "scenario.targets" end
  for _, target in pairs(scenario.targets or {}) do
    if not is_table_of(target.prices, "number") then return "prices" end
  end
  if not is_table_of(scenario.workloads, "table") then return "scenario.workloads" end
  for _, workload in pairs(scenario.workloads or {}) do
    if not is_table_of(workload.slo, "number") then return "slo" end
  end
  if type(scenario.cost_per_hour or 0) ~= "number" then return "scenario.cost_per_hour" end
  if type(scenario.gpus or 0) ~= "number" then return "scenario.gpus" end
  if type(run.server or {}) ~= "table" then return "server" end
  if not is_table_of(run.baseline_figures, "number") then return "baseline_figures" end
  if not is_table_of(shard, "number") then return "shard" end
  if
    shard and not (shard.index and shard.count and shard.index < shard.count and shard.count <= M.MAX_SHARDS)
  then
    return "shard"
  end
  return nil
end

---@class RunPart
---@field dir string
---@field run table
---@field index? integer its shard, when it is one of several

---@param dir string
---@return RunPart?
local function read_part(dir)
  local path = paths.join(dir, "run.json")
  local run = documents.read(path)
  local field = run and damaged_field(run)
  if field then errors.usage("%s is damaged: `%s` is not as benchlua writes it", path, field) end
  return run and { dir = dir, run = run }
end

---@param first RunPart
---@param part RunPart
local function check_same_plan(first, part)
  local differs = first.run.shard.count ~= part.run.shard.count and "number of shards"
    or first.run.seed ~= part.run.seed and "seed"
    or first.run.salt ~= part.run.salt and "salt"
    or first.run.plan ~= part.run.plan and "scenario, parameters or start time"
    or math.abs((first.run.started_unix_s or 0) - (part.run.started_unix_s or 0)) > 1 and "start time"
  if differs then
    errors.usage(
      "%s ran a different plan from %s (another %s), so they cannot be merged; give every shard the same "
        .. "command and a fresh folder",
      part.dir,
      first.dir,
      differs
    )
  end
end

---@param dir string
---@return RunPart[] in order of their index
local function read_shards(dir)
  local parts = {}
  for _, name in ipairs(fs.list(dir) or {}) do
    local index = tonumber(name:match("^shard%-(%d+)$"))
    local part = index and read_part(paths.join(dir, name))
    if part then
      if not part.run.shard or part.run.shard.index ~= index or name ~= "shard-" .. index then
        errors.usage("%s does not hold shard %d of a run: was it copied or renamed?", part.dir, index)
      end
      part.index, parts[#parts + 1] = index, part
      check_same_plan(parts[1], part)
    end
  end
  return lists.sort_by(parts, "index")
end

---@param dir string
---@return RunPart[] none if the folder holds no run
function M.find(dir)
  local parts = fs.stat(paths.join(dir, "requests.jsonl")) and {} or read_shards(dir)
  return #parts > 0 and parts or { read_part(dir) }
end

---@param parts RunPart[]
---@return table run the first shard's run.json, as that of the whole
function M.merged_run(parts)
  local run, present = parts[1].run, lists.set(lists.pluck(parts, "index"))
  run.shards, run.shard = { count = run.shard.count, missing = json.array({}) }, nil
  for index = 0, run.shards.count - 1 do
    if not present[index] then table.insert(run.shards.missing, index) end
  end
  return run
end

---@param indexes integer[]
---@return string
function M.name_shards(indexes)
  return "shard-" .. text.listed(indexes, ", shard-", 10)
end

return M
