-- bl.arrivals.gamma: burstier than Poisson below a burstiness of 1, more even above it.
local schema = require("benchlua.util.schema")

local FIELDS = {
  burstiness = { type = "number", default = 1, above = 0 },
  exact = { type = "boolean", default = true },
}

---Free draws miss the asked rate by chance: by 10% in 100 arrivals, by 1% in 10,000. So by default each gap
---is drawn given that all of them add up to the stage's length. Its share of what is left is then its
---own gamma draw over that and one draw for all the others.
---@param options? { burstiness: number?, exact: boolean? }
---@return fun(ctx: benchlua.ArrivalContext): number
return function(options)
  options = schema.check(options, FIELDS, "bl.arrivals.gamma")
  local shape, exact = options.burstiness, options.exact
  return function(ctx)
    if shape == math.huge then return ctx:mean_gap() end
    local own, left = ctx.rng:gamma(shape), exact and ctx.gaps_left
    if not left then return own * ctx:mean_gap() / shape end
    if left == 1 then return ctx.seconds_left end
    return own > 0 and ctx.seconds_left * own / (own + ctx.rng:gamma(shape * (left - 1))) or 0
  end
end
