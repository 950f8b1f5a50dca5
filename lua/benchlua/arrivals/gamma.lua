-- bl.arrivals.gamma: burstier than Poisson below a burstiness of 1, more even above it.
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")

local FIELDS = { burstiness = { type = "number", default = 1, above = 0 } }

---@param options? { burstiness: number? }
---@return fun(ctx: benchlua.ArrivalContext): number
return function(options)
  local shape = schema.check(options, FIELDS, "bl.arrivals.gamma").burstiness
  return origins.note("gamma", { burstiness = shape }, function(ctx)
    return shape == math.huge and ctx:mean_gap() or ctx.rng:gamma(shape, ctx:mean_gap() / shape)
  end)
end
