-- Says why a run was slow. It watches the records and events as the reducer does, and then gives the summary
-- its `why`, `engine` and `slo_misses`. docs/explain.md describes the method.
local describe = require("benchlua.explain.describe")
local engines = require("benchlua.explain.engine")
local first_tokens = require("benchlua.explain.first_tokens")
local json = require("benchlua.util.json")
local ledgers = require("benchlua.explain.ledger")
local picture = require("benchlua.explain.picture")
local replicas = require("benchlua.explain.replicas")
local reuse = require("benchlua.explain.reuse")
local samples = require("benchlua.explain.sample")
local slo = require("benchlua.explain.slo")
local stalls = require("benchlua.explain.stalls")

local M = {}

---@class explain.Context what the whole run tells about each of its engines
---@field targets table<string, table> as run.json describes them
---@field round_trips_ms table<string, number> for each target, the quickest that it listed its models or metrics
---@field missed table<string, table<string, true>>
---@field preemptions? integer by the server's count
---@field backlog boolean something other than the records says that requests queued
---@field held_back boolean the script fell behind, so that requests were sent late
---@field overloaded boolean
---@field most_in_flight integer
---@field distorted boolean the run is INVALID
---@field wasted number the share of prefill that a working cache would have spared
---@field cache_rates? { possible: number, hit: number }
---@field slow_steps table<explain.Engine, explain.SlowStep[]>
---@field contrasts table<explain.Engine, explain.Contrast>

---@class Explainer: report.Observer
---@field private run table
---@field private sample explain.Sample
---@field private reuse explain.Reuse
---@field private slo explain.SloWatch
---@field private round_trips_ms table<string, number>
---@field private scraped_s table<string, number> when each endpoint was last read
---@field private measuring? number since when
---@field private preemptions? number
local Explainer = {}
Explainer.__index = Explainer

---@param run table run.json
---@return Explainer
function M.new(run)
  local scenario = run.scenario or {}
  local explainer = { run = run, sample = samples.new(), scraped_s = {}, round_trips_ms = {} }
  explainer.reuse, explainer.slo = reuse.new(scenario), slo.new(scenario)
  return setmetatable(explainer, Explainer)
end

---@param seen Observation
function Explainer:request(seen)
  self.sample:add(seen)
  self.reuse:add(seen)
  self.slo:add(seen)
end

---The probe has the server to itself, so it shows a step with one stream even if the load never does.
---@param seen Observation
function Explainer:probe(seen)
  self.sample:add(seen)
end

---@param event table
function Explainer:event(event)
  if event.type == "ready" then
    for target, ms in pairs(event.round_trips_ms or {}) do
      self.round_trips_ms[target] = math.min(ms, self.round_trips_ms[target] or ms)
    end
  elseif event.type == "stage" and event.phase == "measure" then
    self.measuring = math.min(self.measuring or math.huge, event.start_s)
  elseif event.type == "server" then
    local source, rate = event.source or "", event.values.preemptions_per_s
    if rate and self.scraped_s[source] and event.at_s >= (self.measuring or math.huge) then
      self.preemptions = (self.preemptions or 0) + rate * (event.at_s - self.scraped_s[source])
    end
    self.scraped_s[source] = event.at_s
    local quickest = self.round_trips_ms[source]
    self.round_trips_ms[source] = quickest and math.min(quickest, event.took_ms or quickest)
  end
end

---@private
---@param summary table
---@return explain.Context
function Explainer:context(summary)
  local scraped, context = summary.server or {}, { slow_steps = {}, contrasts = {} }
  context.targets, context.round_trips_ms = (self.run.scenario or {}).targets or {}, self.round_trips_ms
  context.preemptions = scraped.preemptions_per_s and self.preemptions and math.floor(self.preemptions + 0.5)
  context.overloaded, context.distorted = summary.overloaded, not summary.verdict.valid
  context.held_back = (summary.client.held_ms or 0) > 0
  context.most_in_flight = summary.peak_concurrency or 0
  context.backlog = scraped.queue_length and scraped.queue_length.mean >= 0.5
    or not scraped.queue_length and summary.overloaded
  context.wasted, context.cache_rates = self.reuse:judge(summary)
  summary.slo_misses, context.missed = self.slo:describe()
  return context
end

---@private
---@param context explain.Context
---@return explain.Engine[] the one with most requests first
function Explainer:engines(context)
  local groups, by_name = {}, {}
  for _, request in ipairs(self.sample.requests) do
    local name = request.target .. (request.replica or "")
    if not by_name[name] then
      by_name[name] = {}
      groups[#groups + 1] = by_name[name]
    end
    table.insert(by_name[name], request)
  end
  local list = {}
  for _, requests in ipairs(groups) do
    -- The server's count is that of all engines together, so it vouches for one only if there is no other.
    local counted = (#groups == 1 or context.preemptions == 0) and context.preemptions or nil
    local busiest = list[1] and #requests > #list[1].requests
    local engine = engines.study(requests, self.sample, counted)
    engine.url = (engine.replica or (context.targets[engine.target] or {}).url or ""):gsub("^ws", "http")
    table.insert(list, busiest and 1 or #list + 1, engine)
  end
  return list
end

---Completes a summary. Call it once.
---@param summary table
---@return explain.Picture[] one for each engine whose steps show
function Explainer:explain(summary)
  local context, ledger, pictures = self:context(summary), ledgers.new(), {}
  local list = self:engines(context)
  for _, engine in ipairs(list) do
    local slow, contrast = stalls.slow_steps(engine), replicas.contrast(engine, list)
    context.slow_steps[engine], context.contrasts[engine] = slow, contrast
    if engine.buffered then
      replicas.charge_buffering(engine, ledger)
    elseif contrast then
      replicas.charge(engine, contrast, ledger)
    else
      first_tokens.charge(engine, context, ledger)
      stalls.charge(engine, slow, context, ledger)
    end
    pictures[#pictures + 1] = #engine.steps.to > 0 and picture.of(engine, slow) or nil
  end
  summary.why, summary.engine = json.array({}), describe.engine(list[1], context, summary)
  for i, finding in ipairs(ledger:findings(context.missed)) do
    summary.why[i] = describe.finding(finding, summary, context, ledger.facts)
  end
  summary.why[#summary.why + 1] = describe.untimed_cache_miss(summary, context, list[1])
  summary.why[1] = summary.why[1] or describe.steady_miss(summary, context)
  local own_fault = describe.own_fault(summary, context)
  if own_fault then summary.why = json.array({ own_fault }) end
  return pictures
end

return M
