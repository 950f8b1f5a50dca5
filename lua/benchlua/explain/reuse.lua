-- Sets the prompt tokens that a prefix cache could have held against those that it did.
local new_table = require("table.new")

local M = {}

-- A cache that hits less than this share of what it could is failing.
local FAILING = 0.7
local MIN_LOST_SHARE = 0.1
-- Sessions are conversations if this share of their prompts grow. Unrelated prompts do so only by chance.
local CONVERSATION, MAX_SESSIONS = 0.9, 1024
local SESSION, TURN, INPUT, OUTPUT = 1, 2, 3, 4

---@class explain.Reuse
---@field private workloads table<string, table> as run.json describes them
---@field private last_turns number[] of recent sessions: four numbers each, since tables would be slow to fetch
---@field private turns integer that followed another
---@field private grown integer those whose prompt had grown
---@field private in_history integer tokens
---@field private met table<string, integer> requests with a shared prefix so far, by workload and replica
---@field private input integer
---@field private possible integer
local Reuse = {}
Reuse.__index = Reuse

---@param scenario table as run.json describes it
---@return explain.Reuse
function M.new(scenario)
  local reuse = { workloads = scenario.workloads or {}, met = {}, input = 0, possible = 0 }
  reuse.last_turns, reuse.turns, reuse.grown, reuse.in_history = new_table(4 * MAX_SESSIONS, 0), 0, 0, 0
  return setmetatable(reuse, Reuse)
end

---The first use of a prefix cannot hit. So a prefix counts only if its dataset says how many there are.
---@private
---@param seen Observation
---@return boolean
function Reuse:could_hit(seen)
  local dataset = (self.workloads[seen.workload] or {}).dataset
  local options = type(dataset) == "table" and type(dataset.options) == "table" and dataset.options or {}
  local prefixes = tonumber(options.groups) or (tonumber(options.prefix_tokens) or 0) > 0 and 1
  local key = seen.workload .. ((seen.record.tags or {}).replica or "")
  self.met[key] = (self.met[key] or 0) + 1
  return prefixes and self.met[key] > prefixes
end

---A turn whose prompt has grown by the last reply probably begins with the last prompt.
---@private
---@param record Record
---@return integer tokens
function Reuse:history(record)
  local last, session = self.last_turns, record.session or 0
  local at = session % MAX_SESSIONS * 4
  local follows = last[at + SESSION] == session and last[at + TURN] + 1 == record.turn
  local grew = follows and record.input_tokens >= last[at + INPUT] + last[at + OUTPUT] / 2
  if follows then
    self.turns, self.grown = self.turns + 1, self.grown + (grew and 1 or 0)
  end
  local tokens = grew and last[at + INPUT] or 0
  last[at + SESSION], last[at + TURN] = session, record.turn
  last[at + INPUT], last[at + OUTPUT] = record.input_tokens, record.output_tokens or 0
  return tokens
end

---@param seen Observation
function Reuse:add(seen)
  local record = seen.record
  if not (record.ok and record.input_tokens) then return end
  local shared = record.shared_tokens
      and self:could_hit(seen)
      and math.min(record.shared_tokens, record.input_tokens)
    or 0
  local history = record.turn and self:history(record) or 0
  if not seen.measured then return end
  self.input, self.possible = self.input + record.input_tokens, self.possible + shared
  self.in_history = self.in_history + math.max(0, history - shared)
end

---@param summary table
---@return number wasted the share of the computed prompt tokens that a working cache would have spared
---@return { possible: number, hit: number }? rates as shares of all prompt tokens, if any were wasted
function Reuse:judge(summary)
  local scraped = (summary.server or {}).cache_hit_rate
  local hit = summary.cache_hit_rate or scraped and scraped.mean
  local history = self.grown >= CONVERSATION * self.turns and self.in_history or 0
  local possible = summary.ideal_cache_hit_rate or (self.possible + history) / math.max(self.input, 1)
  if not hit or hit >= FAILING * possible or possible - hit < MIN_LOST_SHARE then return 0 end
  return (possible - hit) / (1 - hit), { possible = possible, hit = hit }
end

return M
