-- Scrapes Prometheus endpoints during a run, one background task each, and reports `server` events.
-- Nothing here can fail a run: a scrape that goes wrong is a warning.
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local server_figures = require("benchlua.metrics.server_figures")
local server_readings = require("benchlua.metrics.server_readings")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

-- A target's own endpoint is a guess. One that cannot be reached this often, and never was, is dropped.
local GUESS_ATTEMPTS = 3
local TIMEOUT_S = 10

---@class ScrapeSource
---@field name string
---@field request table
---@field guessed boolean nobody asked for it
---@field readings ServerReadings
---@field warned? boolean
---@field remarks table<string, true> on its counters, that have been shown
---@field answered? boolean
---@field failures integer

---@param url string
---@return string origin scheme, host and port
---@return string path
local function origin_of(url)
  local parsed = assert(urls.parse(url))
  return ("%s://%s:%d"):format(parsed.scheme, parsed.host:lower(), parsed.port), parsed.path
end

---The `server.NAME` figures that thresholds name.
---@param thresholds string[]
---@return string[]
local function names_in(thresholds)
  local names = {}
  for _, threshold in ipairs(thresholds) do
    names[#names + 1] = threshold:match("^%s*server%.([%w_:]+)")
  end
  return names
end

---@param targets table<string, Target>
---@return table<string, Target> servers a replica is named by its target and its place, as in default-2
local function with_replicas(targets)
  local servers = {}
  for name, target in pairs(targets) do
    for place, server in ipairs(target.replicas or { target }) do
      servers[target.replicas and name .. "-" .. place or name] = server
    end
  end
  return servers
end

---The endpoints that were asked for, then each other server's own. A target's credentials go only to
---that target's scheme, host and port.
---@param settings ScrapeSettings
---@param targets table<string, Target>
---@param names string[]
---@return ScrapeSource[]
local function list_sources(settings, targets, names)
  local sources, covered, target_at = {}, {}, {}
  targets = with_replicas(targets)
  local target_names = text.sorted_keys(targets)
  for _, name in ipairs(target_names) do
    local origin = origin_of(targets[name].url)
    target_at[origin] = target_at[origin] or targets[name]
  end
  local function add(name, request, guessed)
    request.signed, request.raw, request.timeout = true, true, TIMEOUT_S
    local readings = server_readings.new(names, not guessed)
    sources[#sources + 1] =
      { name = name, request = request, guessed = guessed, readings = readings, failures = 0, remarks = {} }
  end
  for _, name in ipairs(text.sorted_keys(settings.endpoints)) do
    local endpoint = settings.endpoints[name]
    local origin, path = origin_of(endpoint.url)
    add(name, { url = endpoint.url, headers = endpoint.headers, target = target_at[origin] }, false)
    covered[origin .. path] = true
  end
  for _, name in ipairs(settings.targets and target_names or {}) do
    local target = targets[name]
    local path = target.backend.metrics_path
    local origin, base = origin_of(target.url)
    local place = path and origin .. base:gsub("/+$", ""):gsub("/v1$", "") .. path
    if place and not covered[place] and not settings.endpoints[name] then
      covered[place] = true
      add(name, { target = target, path = path }, true)
    end
  end
  return sources
end

---@class Scraper
---@field package run Run
---@field package awaited table<string, true> figures that thresholds name and no endpoint has given
---@field package finished? boolean
local Scraper = {}
Scraper.__index = Scraper

---Scrapes once.
---@package
---@param source ScrapeSource
---@return boolean again whether the source is worth another try
function Scraper:visit(source)
  local asked_s = self.run.client.loop.wire:now()
  local response, why = self.run.client:call(source.request)
  if self.finished then return false end
  local at_s, scraped = self.run.client.loop.wire:now(), nil
  if response and response.status == 200 then
    scraped, why = source.readings:take(response.body or "", at_s)
  elseif response then
    why = ("HTTP %s"):format(response.status)
  end
  if scraped then
    source.answered = true
    if why and not source.remarks[why] then
      source.remarks[why] = true
      log.warn("scraping %s: %s", source.name, why)
    end
    for name in pairs(scraped.values) do
      self.awaited[name] = nil
    end
    for _, name in ipairs(scraped.withdrawn or {}) do
      self.awaited[name] = nil
    end
    local event = scraped --[[@as table]]
    event.type, event.at_s, event.source = "server", at_s, source.name
    event.took_ms = math.floor((at_s - asked_s) * 1e4) / 10
    if next(event.values) or event.withdrawn then self.run:event(event) end
    return true
  end
  source.failures = source.failures + 1
  if source.guessed and not source.answered then
    local busy = not response or response.status == 429 or response.status == 503
    return busy and source.failures < GUESS_ATTEMPTS
  end
  if not source.warned then
    source.warned = true
    log.warn("scraping %s failed: %s. The run goes on; its server figures will have gaps", source.name, why)
  end
  return true
end

---@package
---@param source ScrapeSource
function Scraper:follow(source)
  local loop, every_s = self.run.client.loop, self.run.scenario.scrape.every
  while not self.finished do
    local started_s = loop.wire:now()
    if not self:visit(source) then return end
    -- A slow endpoint gets a rest, however long it took.
    loop:sleep(loop:task("sleep"), math.max(started_s + every_s - loop.wire:now(), every_s / 2))
  end
end

---Stops scraping. Call it after the last reply.
function Scraper:finish()
  self.finished = true
  for _, name in ipairs(text.sorted_keys(self.awaited)) do
    local nearest = not server_figures.by_name[name]
      and text.nearest(name, text.sorted_keys(server_figures.by_name))
    local hint = nearest and ("did you mean server.%s?"):format(nearest)
      or "turn the server's metrics on (llama-server --metrics, SGLang --enable-metrics), or add --scrape URL"
    log.warn("no endpoint reported server.%s, which a threshold names: %s", name, hint)
  end
end

local scrape = {}

---Of several shards, only the first scrapes.
---@param run Run
---@return Scraper
function scrape.start(run)
  local scraper, settings = setmetatable({ run = run, awaited = {} }, Scraper), run.scenario.scrape
  if run.options.shard and run.options.shard.index > 0 then return scraper end
  local names = names_in(run.scenario.thresholds)
  scraper.awaited = lists.set(names)
  if not settings then return scraper end
  lists.append(names, settings.metrics)
  for _, source in ipairs(list_sources(settings, run.client.targets, names)) do
    run.client.loop:start({}, function()
      scraper:follow(source)
    end)
  end
  return scraper
end

return scrape
