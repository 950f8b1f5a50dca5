-- bl.arrivals.poisson: independent users, at `load.rate`.
local gamma = require("benchlua.arrivals.gamma")
local schema = require("benchlua.util.schema")

---@param options? { exact: boolean? } false leaves the number of arrivals to chance
---@return fun(ctx: benchlua.ArrivalContext): number
return function(options)
  return gamma(schema.check(options, { exact = "boolean" }, "bl.arrivals.poisson"))
end
