-- Sessions, recorded values and scraped values of one group: the whole run, or those with some tag.
local distribution = require("benchlua.metrics.distribution")
local json = require("benchlua.util.json")
local ratio = require("benchlua.metrics.numbers").ratio
local text = require("benchlua.util.text")
local round = require("benchlua.record.round")

local M = {}

---The most `custom` names, and the most `server` names, that a group keeps.
M.MAX_NAMES = 200

local sessions_shape = json.shape({ "started", "ok", "failed", "cancelled", "error_rate" })

---@class EventTally
---@field pool SamplePool
---@field session_time_ms Samples
---@field ok integer
---@field failed integer
---@field cancelled integer
---@field named table<"custom"|"server", { sets: table<string, Samples>, count: integer }>
---@field shares table<string, { part: number, whole: number }> the totals behind scraped shares
---@field withdrawn table<string, true> scraped figures that proved to be false
---@field dropped_names boolean
local Tally = {}
Tally.__index = Tally

---@param pool SamplePool
---@return EventTally
function M.new(pool)
  return setmetatable({
    pool = pool,
    session_time_ms = pool:samples(),
    ok = 0,
    failed = 0,
    cancelled = 0,
    named = { custom = { sets = {}, count = 0 }, server = { sets = {}, count = 0 } },
    shares = {},
    withdrawn = {},
    dropped_names = false,
  }, Tally)
end

---@param event table a `session` event
function Tally:add_session(event)
  if event.cancelled then
    self.cancelled = self.cancelled + 1
  elseif event.ok then
    self.ok = self.ok + 1
    self.session_time_ms:add(round.to_ms(event.end_s - event.due_s))
  else
    self.failed = self.failed + 1
  end
end

---@param section "custom"|"server"
---@param name string
---@param value number
function Tally:add_value(section, name, value)
  local named = self.named[section]
  if not named.sets[name] then
    if named.count == M.MAX_NAMES then
      self.dropped_names = true
      return
    end
    named.sets[name], named.count = self.pool:samples(), named.count + 1
  end
  named.sets[name]:add(value)
end

---@param scrape Scrape
function Tally:add_scrape(scrape)
  for _, name in ipairs(text.sorted_keys(scrape.values)) do
    local value, weight = scrape.values[name], scrape.weights and scrape.weights[name]
    if not self.withdrawn[name] then self:add_value("server", name, value) end
    if weight and self.named.server.sets[name] then
      local share = self.shares[name] or { part = 0, whole = 0 }
      share.part, share.whole, self.shares[name] = share.part + value * weight, share.whole + weight, share
    end
  end
  for _, name in ipairs(scrape.withdrawn or {}) do
    self.named.server.sets[name], self.shares[name], self.withdrawn[name] = nil, nil, true
  end
end

---Adds its figures to the description of the same group's requests.
---@param group table
---@param percents number[]
function Tally:describe_into(group, percents)
  local started = self.ok + self.failed + self.cancelled
  if started > 0 then
    group.sessions = sessions_shape({
      started = started,
      ok = self.ok,
      failed = self.failed,
      cancelled = self.cancelled,
      error_rate = ratio(self.failed, started),
    })
    -- A session that recovered from a timeout has its time already; one that failed of it has none.
    local lost = math.min(self.failed, group.requests.unsent + (group.requests.errors.timeout or 0))
    group.metrics.session_time_ms = distribution.describe(self.session_time_ms, percents, { count = lost })
  end
  for section, named in pairs(self.named) do
    group[section] = {}
    for name, set in pairs(named.sets) do
      group[section][name] = distribution.describe(set, percents)
    end
  end
  for name, share in pairs(self.shares) do
    group.server[name].mean = ratio(share.part, share.whole)
  end
end

return M
