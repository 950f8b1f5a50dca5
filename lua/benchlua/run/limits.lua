-- How many requests this process may have in flight, checked against its descriptors before the run.
local TRANSFERS_PER_LANE = require("benchlua.native.wire").TRANSFERS_PER_LANE
local errors = require("benchlua.util.errors")
local loads = require("benchlua.api.load")
local log = require("benchlua.util.log")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local limits = {}

local DEFAULT_IN_FLIGHT = 16384
local RESERVED_DESCRIPTORS = 48
-- Its connection, and its share of the two that each of libcurl's lanes takes.
local DESCRIPTORS_PER_REQUEST = 1 + 2 / TRANSFERS_PER_LANE

---@param descriptors integer
---@return integer requests that they let be in flight
function limits.possible(descriptors)
  return math.floor((descriptors - RESERVED_DESCRIPTORS) / DESCRIPTORS_PER_REQUEST)
end

---@param total integer
---@param shard? { index: integer, count: integer }
---@return integer part of it that falls to this shard
function limits.share(total, shard)
  if not shard then return total end
  return math.floor(total / shard.count) + (shard.index < total % shard.count and 1 or 0)
end

---@param stage Stage
---@param shard? { index: integer, count: integer }
---@param in_flight number the workload's part of the limit on requests in flight
---@return integer? slots of this shard; nil if arrivals need none
function limits.slots(stage, shard, in_flight)
  if stage.pacing ~= "burst" then return stage.concurrency and limits.share(stage.concurrency, shard) end
  local slots = math.max(1, math.floor(in_flight))
  if limits.share(stage.requests or 0, shard) > slots then
    local message = "at most %s requests can be in flight, so the rest go as those end; see max_in_flight"
    log.warn_once("burst", message, text.thousands(slots))
  end
  return slots
end

---@param scenario Scenario
---@param shard? { index: integer, count: integer }
---@return integer slots that its workloads may hold at once
local function slots_needed(scenario, shard)
  local sum = 0
  for _, workload in pairs(scenario.workloads) do
    local most = 0
    for _, stage in ipairs(workload.stages) do
      if shard and (stage.concurrency or math.huge) < shard.count then
        errors.usage(
          "a concurrency of %d cannot be split over %d shards: use fewer",
          stage.concurrency,
          shard.count
        )
      end
      local uneven = shard and (stage.concurrency or 0) % shard.count > 0
      if
        uneven
        and (stage.pacing == "schedule" or stage.requests)
        and loads.counts_diverge(workload.stages)
      then
        errors.usage(
          "with these stages, a concurrency of %d must divide by the number of shards",
          stage.concurrency
        )
      end
      most = math.max(most, limits.share(stage.concurrency or 0, shard))
    end
    sum = sum + most
  end
  return sum
end

---@param scenario Scenario
---@param shard? { index: integer, count: integer }
---@return integer limit
---@return integer? descriptors their limit, if it is what set this one
function limits.in_flight(scenario, shard)
  local descriptors, slots = system.descriptor_limit(), slots_needed(scenario, shard)
  local possible = limits.possible(descriptors)
  local stated = scenario.max_in_flight and math.max(1, limits.share(scenario.max_in_flight, shard))
  if stated and stated < slots then errors.usage("max_in_flight is below the concurrency: raise it") end
  local needed = math.max(stated or slots, 1)
  if needed > possible then
    errors.usage(
      "%s requests in flight need %s open files, and the hard limit is %s. Raise it (ulimit -n), lower the "
        .. "concurrency, or split the load with --workers",
      text.thousands(needed),
      text.thousands(math.ceil(needed * DESCRIPTORS_PER_REQUEST) + RESERVED_DESCRIPTORS),
      text.thousands(descriptors)
    )
  end
  local wanted = stated or math.max(DEFAULT_IN_FLIGHT, slots)
  return math.min(wanted, possible), possible < wanted and descriptors or nil
end

return limits
