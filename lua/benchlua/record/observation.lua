-- One request's record, and the figures that follow from it, derived once for all who count it.
-- One Observation is reused for a whole run, so an observer copies what it wants to keep.
local end_trace = require("benchlua.util.end_trace")
local pace = require("benchlua.record.pace")
local samples = require("benchlua.native.samples")
local to_ms = require("benchlua.record.round").to_ms

local M = {}

---@class Observation
---@field record Record
---@field workload string
---@field outcome "ok"|"failed"|"cancelled"|"unsent"
---@field ending? string how a sent request ended: its finish reason, or why it failed
---@field measured boolean it belongs to neither the probe nor a warm-up
---@field lost boolean it timed out or was never sent
---@field arrival boolean it is an arrival of the load, not a later turn of a session
---@field good? boolean it met its slo; nil if it has none, or was cancelled in time
---@field lacking? string the figure for want of which it missed its slo
---@field gave_up_ms? number how long it waited for content, if it was cancelled before any
---@field wait_ms? number of any request that was sent
---@field ttft_ms? number this and the rest are nil or empty unless the request succeeded
---@field ttfa_ms? number
---@field e2el_ms? number
---@field tpot_ms? number
---@field user_tokens_per_s? number
---@field rtf? number
---@field underrun_ms? number
---@field underrun_total_ms? number
---@field response_latency_ms? number
---@field transcript_lag_ms? number
---@field interrupt_latency_ms? number
---@field ttft_due_ms? number
---@field e2el_due_ms? number
---@field first_content_s? number
---@field gaps_ms NumberBuffer
---@field longest_gap_ms number
---@field spoiled boolean some figure is unsound
---@field unsound table<string, string> a key of pace.REASONS for each figure ("tpot") that is unsound
---@field private slos table<string, table<string, number>> by workload
---@field private lone_workload? string
---@field private skew? fun(seen: Observation)
local Observation = {}
Observation.__index = Observation

local NONE = {}

---@param value_ms number?
---@param limit_s number?
---@return boolean
local function within(value_ms, limit_s)
  return not limit_s or not value_ms or value_ms <= limit_s * 1000 + 1e-9
end

---A reply that is not streamed shows its first token at its end, and nothing of its pace. One that
---only reasoned has no answer. A reply of one token has no pace to miss.
---@param slo table<string, number>
---@return string? figure one that the slo limits, and that this reply should have had
function Observation:lacks(slo)
  local record, streamed = self.record, self.ttft_ms ~= nil
  local tokens, silent = record.output_tokens or 0, record.silent or not self.e2el_ms
  local only_reasoned = streamed and not self.ttfa_ms
    or not streamed and tokens > 0 and (record.reasoning_tokens or 0) >= tokens
  local unpaced = not streamed and tokens > (record.choices or 1)
  return slo.ttft and silent and "ttft"
    or slo.ttfa and (silent or only_reasoned) and "ttfa"
    or slo.e2el and not self.e2el_ms and "e2el"
    or unpaced and (slo.tpot and "tpot" or slo.itl and "itl")
    or slo.rtf and not self.rtf and "rtf"
    or (slo.underrun or slo.underrun_total) and not self.underrun_ms and "underrun"
    or slo.response_latency and not self.response_latency_ms and "response_latency"
    or slo.transcript_lag and not self.transcript_lag_ms and "transcript_lag"
    or nil
end

---@param slo table<string, number> limits in seconds, but for rtf
---@return boolean
function Observation:meets(slo)
  if self:lacks(slo) then return false end
  for figure in pairs(self.unsound) do
    if slo[figure] then return false end
  end
  local wait_ms, e2el_ms = self.record.pacing == "schedule" and self.wait_ms or 0, self.e2el_ms or 0
  return within(wait_ms + (self.ttft_ms or e2el_ms), slo.ttft)
    and within(wait_ms + (self.ttfa_ms or e2el_ms), slo.ttfa)
    and within(wait_ms + e2el_ms, slo.e2el)
    and within(self.tpot_ms, slo.tpot)
    and within(self.longest_gap_ms, slo.itl)
    and within(self.response_latency_ms, slo.response_latency)
    and within(self.transcript_lag_ms, slo.transcript_lag)
    and within(self.interrupt_latency_ms, slo.interrupt_latency)
    and within(self.underrun_ms, slo.underrun)
    and within(self.underrun_total_ms, slo.underrun_total)
    and (not slo.rtf or self.rtf <= slo.rtf)
end

---@private
---@param reply Record|{} empty unless the request succeeded
function Observation:derive(reply)
  local ttft_ms, e2el_ms, tpot_ms, unsound = reply.ttft_ms, reply.e2el_ms, nil, nil
  if reply.ok then
    tpot_ms, unsound = pace.judge(reply)
  end
  self.ttft_ms, self.ttfa_ms, self.e2el_ms = ttft_ms, reply.ttfa_ms, e2el_ms
  self.tpot_ms, self.user_tokens_per_s, self.unsound = tpot_ms, tpot_ms and 1000 / tpot_ms, unsound or NONE
  self.ttft_due_ms = ttft_ms and to_ms((self.wait_ms + ttft_ms) / 1000)
  self.e2el_due_ms = e2el_ms and to_ms((self.wait_ms + e2el_ms) / 1000)
  local audio_s = reply.quantities and reply.quantities.audio_s or 0
  self.response_latency_ms, self.transcript_lag_ms = reply.response_latency_ms, reply.transcript_lag_ms
  self.interrupt_latency_ms = reply.interrupt_latency_ms
  -- No answer can be made while the user is still speaking.
  local speech_ms = reply.response_latency_ms and reply.ttfa_ms and reply.ttfa_ms - reply.response_latency_ms
    or 0
  self.rtf = e2el_ms and audio_s > 0 and (e2el_ms - speech_ms) / 1000 / audio_s or nil
  self.underrun_ms, self.underrun_total_ms = reply.underrun_ms, reply.underrun_total_ms
  local first_ms = ttft_ms or e2el_ms
  self.first_content_s = first_ms and reply.sent_s + first_ms / 1000 or reply.end_s
  self.longest_gap_ms, self.spoiled = self.gaps_ms:fill(reply.itl_ms or NONE), unsound ~= nil
end

---Counts the reply's output tokens when they came. Those that no frame showed were made at unknown
---times before the first frame or after the last, and are spread evenly there.
---@param by_time Timeline
function Observation:add_output_to(by_time)
  local record, gaps, first_s = self.record, self.gaps_ms, assert(self.first_content_s)
  local shown, early, late = record.output_tokens or 0, record.early_tokens, record.late_tokens
  if late and self.e2el_ms then
    local last_s = first_s
    for i = 0, gaps.count - 1 do
      last_s = last_s + gaps.values[i] / 1000
    end
    shown = shown - late
    by_time:add_span(last_s, record.sent_s + self.e2el_ms / 1000, late)
  end
  if early and gaps.count > 0 then
    local hidden = math.max(0, early - (shown - early) / gaps.count)
    shown = shown - hidden
    by_time:add_span(record.sent_s, first_s, hidden)
  end
  by_time:add_frames(first_s, gaps, shown)
end

---@param record Record
---@return string?
local function ending_of(record)
  if record.error then return record.error.code or record.error.kind end
  if record.cancelled then return "cancelled" end
  return record.ok and (record.hung and "hung" or record.finish_reason or "unstated") or nil
end

---Replaces what this observation held.
---@param record Record
---@return Observation self
function Observation:read(record)
  local outcome = record.ok and "ok"
    or record.unsent and "unsent"
    or record.cancelled and "cancelled"
    or "failed"
  self.record, self.outcome, self.measured = record, outcome, record.phase == "measure"
  self.workload = self.lone_workload or record.tags and record.tags.workload or "default"
  self.arrival, self.ending = (record.turn or 1) <= 1, ending_of(record)
  self.wait_ms = record.sent_s and math.max(0, to_ms(record.sent_s - record.due_s))
  self:derive(record.ok and record or NONE)
  local slo = self.slos[self.workload]
  self.lost, self.good, self.lacking, self.gave_up_ms = false, nil, nil, nil
  if outcome == "ok" then
    if self.skew then self.skew(self) end
    if slo then self.good = self:meets(slo) end
    if self.good == false then self.lacking = self:lacks(slo) end
  elseif outcome ~= "cancelled" then
    self.lost = outcome == "unsent" or (record.error ~= nil and record.error.kind == "timeout")
    if slo then self.good = false end
  elseif record.sent_s and not record.ttft_ms then
    self.gave_up_ms = (record.end_s - record.sent_s) * 1000
    local wait_ms = record.pacing == "schedule" and self.wait_ms or 0
    if slo and not within(wait_ms + self.gave_up_ms, slo.ttft) then self.good = false end
  end
  return self
end

---@param seen Observation
---@param observers report.Observer[]
function M.show(seen, observers)
  local method = seen.record.phase == "probe" and "probe" or "request"
  for i = 1, #observers do
    local observe = observers[i][method]
    end_trace()
    if observe then observe(observers[i], seen) end
  end
end

---@param run table the contents of run.json
---@param skew? fun(seen: Observation) moves the times of each success, before its slo is judged
---@return Observation
function M.new(run, skew)
  local workloads = run.scenario and run.scenario.workloads or {}
  local slos, first = {}, next(workloads)
  for name, workload in pairs(workloads) do
    if workload.slo and next(workload.slo) then slos[name] = workload.slo end
  end
  local lone_workload = first and not next(workloads, first) and first or nil
  local seen = { gaps_ms = samples.buffer(), slos = slos, lone_workload = lone_workload, skew = skew }
  return setmetatable(seen, Observation)
end

return M
