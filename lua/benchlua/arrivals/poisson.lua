-- bl.arrivals.poisson: independent users, at `load.rate` on average.
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")

---@param options? table
---@return fun(ctx: benchlua.ArrivalContext): number
return function(options)
  schema.check(options, {}, "bl.arrivals.poisson")
  return origins.note("poisson", {}, function(ctx)
    return ctx.rng:exponential(ctx:mean_gap())
  end)
end
