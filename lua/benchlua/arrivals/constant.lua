-- bl.arrivals.constant: evenly spaced, at `load.rate`.
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")

---@param options? table
---@return fun(ctx: benchlua.ArrivalContext): number
return function(options)
  schema.check(options, {}, "bl.arrivals.constant")
  return origins.note({ name = "constant", options = {} }, function(ctx)
    return ctx:mean_gap()
  end)
end
