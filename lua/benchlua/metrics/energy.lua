-- The energy that the GPUs used during a run, from the scrapes of their exporters.
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")

local M = {}

local MAX_POINTS, ENOUGH_LUMPS = 4096, 20

local shape = json.shape({ "joules", "joules_per_output_token", "joules_per_request" })

---The joules used since the first scrape, at each later one.
---@class EnergyCurve
---@field at_s number[]
---@field joules number[]
---@field watts? number at the last scrape
---@field scrapes integer
---@field idle integer scrapes in which it did not rise

---@class EnergyMeter
---@field private sources table<string, { counter: EnergyCurve, power: EnergyCurve }>
local Meter = {}
Meter.__index = Meter

---@return EnergyMeter
function M.new()
  return setmetatable({ sources = {} }, Meter)
end

---@return EnergyCurve
local function new_curve()
  return { at_s = {}, joules = {}, scrapes = 0, idle = 0 }
end

---@param curve EnergyCurve
---@param at_s number
---@param watts number on average since the point before
local function extend(curve, at_s, watts)
  local last = #curve.at_s
  if last > 0 and at_s <= curve.at_s[last] then return end
  curve.joules[last + 1] = last > 0 and curve.joules[last] + watts * (at_s - curve.at_s[last]) or 0
  curve.at_s[last + 1] = at_s
  curve.scrapes, curve.idle = curve.scrapes + 1, curve.idle + (last > 0 and watts == 0 and 1 or 0)
  if last < MAX_POINTS then return end
  -- The totals stay exact with every other point gone.
  for _, list in ipairs({ curve.at_s, curve.joules }) do
    for i = 1, last + 1 do
      list[i] = list[2 * i - 1]
    end
  end
end

---@param event table a `server` event
function Meter:add(event)
  local counted, watts = event.values.gpu_energy_j_per_s, event.values.gpu_power_w
  local name = event.source or ""
  local source = self.sources[name] or { counter = new_curve(), power = new_curve() }
  self.sources[name] = source
  if event.withdrawn then source.counter = new_curve() end
  -- A counter's first scrape has no rate, and marks where the next one's starts. If it had no other value either,
  -- it left no event; scraping starts with the run's clock.
  if #source.counter.at_s == 0 then extend(source.counter, counted and 0 or event.at_s, 0) end
  if counted then extend(source.counter, event.at_s, counted) end
  if watts then
    extend(source.power, event.at_s, (watts + (source.power.watts or watts)) / 2)
    source.power.watts = watts
  end
end

---@param curve EnergyCurve of two points or more
---@param time_s number within it
---@return number
local function joules_at(curve, time_s)
  local i = 2
  while curve.at_s[i + 1] and curve.at_s[i] < time_s do
    i = i + 1
  end
  local share = (time_s - curve.at_s[i - 1]) / (curve.at_s[i] - curve.at_s[i - 1])
  return curve.joules[i - 1] + share * (curve.joules[i] - curve.joules[i - 1])
end

---@param curve EnergyCurve
---@param from_s number
---@param to_s number
---@return number? watts on average; nil unless the scrapes span half of the window
local function mean_watts(curve, from_s, to_s)
  local first_s, last_s =
    math.max(from_s, curve.at_s[1] or to_s), math.min(to_s, curve.at_s[#curve.at_s] or from_s)
  if last_s - first_s < (to_s - from_s) / 2 then return nil end
  return (joules_at(curve, last_s) - joules_at(curve, first_s)) / (last_s - first_s)
end

---@param summary table
---@return table? energy nil without an exporter, or if one was read too seldom
function Meter:describe(summary)
  if not (summary.start_s and summary.duration_s > 0) then return nil end
  local from_s, to_s, joules = summary.start_s, summary.start_s + summary.duration_s, nil
  for _, source in pairs(self.sources) do
    if source.power.scrapes > 0 or source.counter.scrapes > 1 then
      -- An exporter that refreshes more seldom than it is scraped gives its counter in lumps, which a short
      -- window may miss or count whole.
      local counted = source.counter.idle == 0 or source.counter.scrapes - source.counter.idle > ENOUGH_LUMPS
      local watts = counted and mean_watts(source.counter, from_s, to_s)
        or mean_watts(source.power, from_s, to_s)
      if not watts then return nil end
      joules = (joules or 0) + watts * summary.duration_s
    end
  end
  return joules
    and shape({
      joules = numbers.tidy(joules),
      joules_per_output_token = numbers.ratio(joules, summary.tokens.output),
      joules_per_request = numbers.ratio(joules, summary.requests.ok),
    })
end

return M
