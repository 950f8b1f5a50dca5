-- bl.arrivals.trace: each item at its own time, `at`.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")

local FIELDS = { speed = { type = "number", default = 1, above = 0 } }

---@param ctx table
---@param index integer
---@return number? seconds nil when the dataset is used up
local function time_of(ctx, index)
  local item = ctx:item(index)
  if item and (type(item.at) ~= "number" or item.at ~= item.at) then
    errors.usage("bl.arrivals.trace: item %d has no time in `at`; use bl.datasets.trace, or set `at`", index)
  end
  return item and item.at
end

---@param given? { speed: number? } a speed of 2 replays in half the time
---@return function arrivals
return function(given)
  local speed = schema.check(given, FIELDS, "bl.arrivals.trace").speed
  -- The latest time so far, so that an item out of order shifts none after it. By rng: one for each workload.
  local reached_by, reached_index, reached
  return origins.note({ name = "trace", options = { speed = speed } }, function(ctx)
    if reached_index ~= ctx.index or reached_by ~= ctx.workload then reached = time_of(ctx, ctx.index) end
    local following = reached and time_of(ctx, ctx.index + 1)
    if not following then return nil end
    if following < reached then
      log.warn_once(
        "arrivals.trace",
        "item %d is dated before the one before it, and is sent with it",
        ctx.index + 1
      )
    end
    local gap = math.max(following - reached, 0)
    reached_by, reached_index, reached = ctx.workload, ctx.index + 1, math.max(following, reached)
    return gap / speed
  end)
end
