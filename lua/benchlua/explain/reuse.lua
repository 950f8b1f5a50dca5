-- Sets the prompt tokens that a prefix cache could have held against those that it did.
local M = {}

-- A cache that hits less than this share of what it could is failing.
local FAILING = 0.7
local MIN_LOST_SHARE = 0.1

---@class explain.Reuse
---@field private workloads table<string, table> as run.json describes them
---@field private one_target boolean
---@field private met table<string, integer> requests with a shared prefix so far, by workload and replica
---@field private input integer
---@field private possible integer
local Reuse = {}
Reuse.__index = Reuse

---@param scenario table as run.json describes it
---@return explain.Reuse
function M.new(scenario)
  local targets = scenario.targets or {}
  local reuse = { workloads = scenario.workloads or {}, met = {}, input = 0, possible = 0 }
  reuse.one_target = next(targets, (next(targets))) == nil
  return setmetatable(reuse, Reuse)
end

---The first use of a prefix cannot hit. So only those count whose first use we can tell: a dataset's known
---number of prefixes, and the history of a conversation.
---@private
---@param seen Observation
---@return boolean
function Reuse:could_hit(seen)
  if not seen.arrival then return self.one_target end
  local dataset = (self.workloads[seen.workload] or {}).dataset
  local options = type(dataset) == "table" and type(dataset.options) == "table" and dataset.options or {}
  local prefixes = tonumber(options.groups) or (tonumber(options.prefix_tokens) or 0) > 0 and 1
  local key = seen.workload .. ((seen.record.tags or {}).replica or "")
  self.met[key] = (self.met[key] or 0) + 1
  return prefixes and self.met[key] > prefixes
end

---@param seen Observation
function Reuse:add(seen)
  local record = seen.record
  if not (record.ok and record.input_tokens) then return end
  local could_hit = record.shared_tokens and self:could_hit(seen)
  if not seen.measured then return end
  self.input = self.input + record.input_tokens
  if could_hit then self.possible = self.possible + math.min(record.shared_tokens, record.input_tokens) end
end

---@param summary table
---@return number wasted the share of the computed prompt tokens that a working cache would have spared
---@return { possible: number, hit: number }? rates as shares of all prompt tokens, if any were wasted
function Reuse:judge(summary)
  local scraped = (summary.server or {}).cache_hit_rate
  local hit = summary.cache_hit_rate or scraped and scraped.mean
  local possible = summary.ideal_cache_hit_rate or self.input > 0 and self.possible / self.input or 0
  if not hit or hit >= FAILING * possible or possible - hit < MIN_LOST_SHARE then return 0 end
  return (possible - hit) / (1 - hit), { possible = possible, hit = hit }
end

return M
