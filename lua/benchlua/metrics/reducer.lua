-- Turns a run's records and events into its summary: live, at the end, and from a run's folder.
--
-- Requests and events share no state here, so the summary depends on the order of each file and
-- not on how the two were interleaved. That is what makes a rebuilt summary equal the first.
local causes = require("benchlua.metrics.causes")
local client = require("benchlua.metrics.client")
local distribution = require("benchlua.metrics.distribution")
local energy = require("benchlua.metrics.energy")
local event_tally = require("benchlua.metrics.event_tally")
local groups = require("benchlua.metrics.groups")
local lists = require("benchlua.util.lists")
local load_meter = require("benchlua.metrics.load")
local overload = require("benchlua.metrics.overload")
local refusals = require("benchlua.metrics.refusals")
local request_tally = require("benchlua.metrics.request_tally")
local samples = require("benchlua.native.samples")
local server_rounds = require("benchlua.metrics.server_rounds")
local summary = require("benchlua.metrics.summary")
local text = require("benchlua.util.text")
local thresholds = require("benchlua.metrics.thresholds")
local warnings = require("benchlua.metrics.warnings")

local M = {}

local REQUEST_BUDGET_BYTES = 32 * 2 ^ 20
local EVENT_BUDGET_BYTES = 4 * 2 ^ 20
local MAX_WARNINGS = 100

---@class Reducer: report.Observer
---@field run table run.json
---@field thresholds Threshold[]
---@field percents number[]
---@field request_pool SamplePool
---@field event_pool SamplePool
---@field requests Groups of RequestTally
---@field events Groups of EventTally
---@field load LoadMeter
---@field client ClientMeter
---@field server_rounds ServerRounds
---@field energy EnergyMeter
---@field overload OverloadWatch
---@field warnings WarningWatch
---@field errors Causes
---@field session_failures Causes
---@field faults Causes
---@field notes string[] the messages of `warning` events
---@field targets? table
---@field ending? { complete: boolean, reason: string? }
local Reducer = {}
Reducer.__index = Reducer

---@param wanted Figure[]
---@return number[]
local function percents_for(wanted)
  return text.sorted_keys(lists.set(lists.append(lists.pluck(wanted, "percent"), distribution.PERCENTS)))
end

---@param run table the contents of run.json
---@param extra_figures? Figure[] figures to provide for, beyond those that thresholds name
---@return Reducer
function M.new(run, extra_figures)
  local scenario = run.scenario or {}
  local self = setmetatable({ run = run, notes = {} }, Reducer)
  self.thresholds = thresholds.parse_all(scenario.thresholds)
  local wanted = lists.append({}, extra_figures, lists.pluck(self.thresholds, "figure"))
  self.percents = percents_for(wanted)
  self.request_pool, self.event_pool = samples.pool(REQUEST_BUDGET_BYTES), samples.pool(EVENT_BUDGET_BYTES)
  self.requests = groups.new(function()
    return request_tally.new(self.request_pool)
  end, wanted)
  self.events = groups.new(function()
    return event_tally.new(self.event_pool)
  end, wanted)
  self.load, self.client = load_meter.new(run), client.new(self.request_pool)
  self.overload, self.warnings, self.server_rounds = overload.new(), warnings.new(), server_rounds.new()
  self.energy = energy.new()
  self.errors, self.session_failures, self.faults = causes.new(), causes.new(), causes.new()
  return self
end

---@param seen Observation
function Reducer:request(seen)
  local record = seen.record
  if record.ok then self.load:add_success(seen) end
  if not seen.measured then return end
  refusals.rank(seen, self.thresholds)

  local matched = self.requests.matched
  for i = 1, self.requests:match(record.tags) do
    matched[i]:add(seen)
  end
  self.load:add_measured(seen)
  self.client:add_request(record)
  self.warnings:add(seen)
  if record.pacing == "schedule" then self.overload:add(seen) end
  if seen.outcome == "failed" then
    local problem = record.error or {}
    self.errors:add(problem.message, problem.kind or "unknown", record.status, problem.tail, problem.code)
  end
  self.request_pool:trim()
end

local ON_EVENT = {}

---@param self Reducer
---@param event table
function ON_EVENT.ready(self, event)
  self.targets = self.targets or event.targets
end

---@param self Reducer
---@param event table
function ON_EVENT.stage(self, event)
  self.load:add_stage(event)
end

---@param self Reducer
---@param event table
function ON_EVENT.client(self, event)
  self.client:add_event(event)
end

---@param self Reducer
---@param event table
function ON_EVENT.fault(self, event)
  self.faults:add(event.message, event.cause)
end

---@param self Reducer
---@param event table
function ON_EVENT.overload(self, event)
  self.overload.reason = tostring(event.message)
end

---@param self Reducer
---@param event table
function ON_EVENT.warning(self, event)
  if lists.contains(self.notes, event.message) then return end
  if #self.notes < MAX_WARNINGS then table.insert(self.notes, event.message) end
end

---@param self Reducer
---@param event table
function ON_EVENT.session(self, event)
  if event.phase ~= "measure" then return end
  for i = 1, self.events:match(event.tags) do
    self.events.matched[i]:add_session(event)
  end
  self.load:add_session(event)
  if not event.ok and not event.cancelled then self.session_failures:add(event.why) end
end

---@param self Reducer
---@param event table
function ON_EVENT.value(self, event)
  if (event.phase or "measure") ~= "measure" or not event.value then return end
  for i = 1, self.events:match(event.tags) do
    self.events.matched[i]:add_value("custom", event.name, event.value)
  end
end

---@param self Reducer
---@param event table
function ON_EVENT.server(self, event)
  self.energy:add(event)
  if event.at_s < (self.load.measuring_from_s or math.huge) then return end
  -- The first match is the whole run, which takes the endpoints together.
  for i = 2, self.events:match({ source = event.source }) do
    self.events.matched[i]:add_scrape(event)
  end
  local round = self.server_rounds:add(event.source or "", event)
  if round then self.events.all:add_scrape(round) end
end

---@param self Reducer
---@param event table
ON_EVENT["end"] = function(self, event)
  self.ending = { complete = event.complete == true, reason = event.reason }
end

---Events of an unknown type are ignored, so that the format can grow.
---@param event table a line of events.jsonl
function Reducer:event(event)
  local handle = ON_EVENT[event.type]
  if handle then handle(self, event) end
  self.event_pool:trim()
end

---@return table summary
function Reducer:summary()
  self.events.all:add_scrape(self.server_rounds:close())
  return summary.build(self)
end

---Frees the samples. The reducer cannot be used afterwards; its summaries can.
function Reducer:close()
  self.request_pool:close()
  self.event_pool:close()
  for key in pairs(self) do
    self[key] = nil
  end
end

return M
