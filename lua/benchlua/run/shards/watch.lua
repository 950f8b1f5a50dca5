-- Shows the workers of a run as one to the live view and the other observers, by following their files.
local documents = require("benchlua.results.documents")
local lines = require("benchlua.results.lines")
local log = require("benchlua.util.log")
local observation = require("benchlua.record.observation")
local paths = require("benchlua.util.paths")
local system = require("benchlua.native.system")

local TICK_S = 0.2
-- However far behind the files it is, the parent must get back to its workers.
local BUDGET_S = 0.1

---@class Watch
---@field private dir string
---@field private quiet boolean
---@field private observers report.Observer[]
---@field private live? report.Observer
---@field private files table<integer, { requests: LineReader, events: LineReader, client: table? }> by shard
---@field private seen? Observation
---@field private next_s number
local Watch = {}
Watch.__index = Watch

---@private
---@param method string
---@param value? table
function Watch:show(method, value)
  for _, observer in ipairs(self.observers) do
    if observer[method] then observer[method](observer, value) end
  end
end

---A worker's files are there once it reports progress.
---@private
---@param index integer
---@param workers integer
function Watch:open(index, workers)
  local dir = paths.join(self.dir, "shard-" .. index)
  self.files[index] = {
    requests = lines.follow(paths.join(dir, "requests.jsonl"), lines.request),
    events = lines.follow(paths.join(dir, "events.jsonl"), lines.event),
  }
  if self.seen then return end
  local run = documents.read(paths.join(dir, "run.json")) or {}
  self.seen = observation.new(run)
  if self.quiet then return end
  run.shard = run.shard and { count = run.shard.count / workers }
  self.live = require("benchlua.report.live").new(run)
  table.insert(self.observers, self.live)
end

---@private
---@param at_s number
---@return table event the workers' last `client` events as one
function Watch:client_event(at_s)
  local all = { type = "client", at_s = at_s, cpu_s = 0, rss_mb = 0, loop_gap_max_ms = 0 }
  for _, files in pairs(self.files) do
    local own = files.client or {}
    all.cpu_s, all.rss_mb = all.cpu_s + (own.cpu_s or 0), all.rss_mb + (own.rss_mb or 0)
    all.loop_gap_max_ms = math.max(all.loop_gap_max_ms, own.loop_gap_max_ms or 0)
  end
  return all
end

---@private
---@param budget_s number for each worker
function Watch:catch_up(budget_s)
  local reported_s
  for _, files in pairs(self.files) do
    local until_s = system.now() + budget_s
    for event in files.events.next, files.events do
      if event.type == "client" then
        files.client, reported_s = event, event.at_s
      else
        self:show("event", event)
      end
    end
    for record in files.requests.next, files.requests do
      if record.phase ~= "probe" then self:show("request", self.seen:read(record)) end
      if system.now() > until_s then break end
    end
  end
  if reported_s then self:show("event", self:client_event(reported_s)) end
end

---@param workers Worker[]
---@return report.Progress
local function total_progress(workers)
  local all = { now_s = 0, in_flight = 0, backlog = 0, sent = 0, frames = 0 }
  for _, worker in ipairs(workers) do
    local own = worker.progress
    if own then
      all.now_s, all.sent, all.planned_s = math.max(all.now_s, own.now_s), all.sent + own.sent, own.planned_s
      all.frames = all.frames + own.frames
      all.planned_requests = own.planned_requests and own.planned_requests * #workers
      if not worker.ended then
        all.in_flight, all.backlog = all.in_flight + own.in_flight, all.backlog + own.backlog
      end
    end
  end
  return all
end

---@param workers Worker[]
function Watch:look(workers)
  if system.now() < self.next_s or self.quiet and #self.observers == 0 then return end
  self.next_s = system.now() + TICK_S
  for _, worker in ipairs(workers) do
    if worker.progress and not self.files[worker.index] then self:open(worker.index, #workers) end
  end
  if not next(self.files) then return end
  self:catch_up(BUDGET_S / #workers)
  self:show("tick", total_progress(workers))
end

---@param workers Worker[]
function Watch:close(workers)
  self.next_s = 0
  self:look(workers)
  if self.live then table.remove(self.observers):close() end
  if #self.observers > 0 then self:catch_up(math.huge) end
  for _, files in pairs(self.files) do
    files.requests:close()
    files.events:close()
  end
end

local M = {}

---@param dir string the run's folder
---@param options RunOptions
---@return Watch
function M.new(dir, options)
  local observers = { unpack(options.observers or {}) }
  local watch =
    { dir = dir, quiet = options.quiet or log.quiet, observers = observers, files = {}, next_s = 0 }
  return setmetatable(watch, Watch)
end

return M
