-- One request's record, and the figures that follow from it, worked out once for all who count it.
local samples = require("benchlua.native.samples")

local M = {}

---@class Observation
---@field record table a line of requests.jsonl
---@field workload string
---@field lost boolean it timed out or was never sent
---@field arrival boolean it is an arrival of the load, not a later turn of a session
---@field good? boolean it met its slo; nil if it has none, or was cancelled in time
---@field gave_up_ms? number how long it waited for content, if it was cancelled before any
---@field wait_ms? number this and the rest are set for a successful request only
---@field ttft_due_ms? number
---@field e2el_due_ms? number
---@field tpot_ms? number
---@field first_content_s? number
---@field gaps_ms NumberBuffer
---@field private slos table<string, table<string, number>> by workload
---@field private lone_workload? string
local Observation = {}
Observation.__index = Observation

local NO_GAPS = {}

---Sums of thousandths are kept as thousandths, which the sample store packs in half the space.
---@param ms number
---@return number
local function to_thousandths(ms)
  return math.floor(ms * 1000 + 0.5) / 1000
end

---@param value_ms number?
---@param limit_s number?
---@return boolean
local function within(value_ms, limit_s)
  return not limit_s or not value_ms or value_ms <= limit_s * 1000 + 1e-9
end

---@param gaps_ms number[]
---@return number
local function longest(gaps_ms)
  local result = 0
  for i = 1, #gaps_ms do
    result = math.max(result, gaps_ms[i])
  end
  return result
end

---A reply that is not streamed shows its first token at its end.
---@param slo table<string, number> limits in seconds
---@return boolean
function Observation:meets(slo)
  local record = self.record
  local wait_ms = record.pacing == "schedule" and self.wait_ms or 0
  local e2el_ms = record.e2el_ms or (record.end_s - record.sent_s) * 1000
  return within(wait_ms + (record.ttft_ms or e2el_ms), slo.ttft)
    and within(wait_ms + (record.ttfa_ms or e2el_ms), slo.ttfa)
    and within(wait_ms + e2el_ms, slo.e2el)
    and within(self.tpot_ms, slo.tpot)
    and within(slo.itl and longest(record.itl_ms or NO_GAPS), slo.itl)
end

---@param record table
function Observation:derive(record)
  local ttft_ms, e2el_ms, tokens = record.ttft_ms, record.e2el_ms, record.output_tokens
  local wait_ms = math.max(0, to_thousandths((record.sent_s - record.due_s) * 1000))
  self.wait_ms = wait_ms
  self.ttft_due_ms = ttft_ms and to_thousandths(wait_ms + ttft_ms)
  self.e2el_due_ms = e2el_ms and to_thousandths(wait_ms + e2el_ms)
  -- Tokens that all came at one moment say nothing of their pace.
  local paced = ttft_ms and e2el_ms and e2el_ms > ttft_ms and tokens and tokens >= 2
  self.tpot_ms = paced and (e2el_ms - ttft_ms) / (tokens - 1) or nil
  local first_ms = ttft_ms or e2el_ms
  self.first_content_s = first_ms and record.sent_s + first_ms / 1000 or record.end_s
  self.gaps_ms:fill(record.itl_ms or NO_GAPS)
end

---Replaces what this observation held.
---@param record table
function Observation:read(record)
  self.record = record
  self.workload = self.lone_workload or record.tags and record.tags.workload or "default"
  local slo = self.slos[self.workload]
  self.arrival = (record.turn or 1) <= 1
  self.lost, self.good, self.gave_up_ms = false, nil, nil
  if record.ok then
    self:derive(record)
    if slo then self.good = self:meets(slo) end
  elseif record.unsent or not record.cancelled then
    self.lost = record.unsent or (record.error ~= nil and record.error.kind == "timeout")
    if slo then self.good = false end
  elseif record.sent_s and not record.ttft_ms then
    self.gave_up_ms = (record.end_s - record.sent_s) * 1000
    local wait_ms = record.pacing == "schedule" and (record.sent_s - record.due_s) * 1000 or 0
    if slo and not within(wait_ms + self.gave_up_ms, slo.ttft) then self.good = false end
  end
end

---@param run table the contents of run.json
---@return Observation
function M.new(run)
  local workloads = run.scenario and run.scenario.workloads or {}
  local slos, first = {}, next(workloads)
  for name, workload in pairs(workloads) do
    if workload.slo and next(workload.slo) then slos[name] = workload.slo end
  end
  local lone_workload = first and not next(workloads, first) and first or nil
  return setmetatable({ gaps_ms = samples.buffer(), slos = slos, lone_workload = lone_workload }, Observation)
end

return M
