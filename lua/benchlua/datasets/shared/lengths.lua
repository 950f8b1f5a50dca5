-- A length in tokens as a scenario gives it: fixed, a range, a distribution or a function.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local text = require("benchlua.util.text")

local M = { MAX_TOKENS = 1e8, TYPE = "number|table|function" }

---@alias Length integer|table|fun(ctx: table): number
---@alias LengthDraw fun(ctx: table): integer

local FIELDS = {
  min = { type = "integer", min = 1, max = M.MAX_TOKENS },
  max = { type = "integer", min = 1, max = M.MAX_TOKENS },
  mean = { type = "number", min = 1 },
  sd = { type = "number", min = 0 },
  median = { type = "number", min = 1 },
  sigma = { type = "number", min = 0, max = 5 },
  weights = "table",
}

local FORMS = "128, { min = 64, max = 256 }, { mean = 128, sd = 30 }, { median = 128, sigma = 0.8 }, "
  .. "{ weights = { [64] = 3, [512] = 1 } } or a function of ctx"

-- A draw outside min and max is drawn again, since clipping would pile requests up on the bounds.
local MAX_DRAWS = 100

---@param value any
---@return boolean
local function is_length(value)
  return type(value) == "number" and value >= 1 and value <= M.MAX_TOKENS and value % 1 == 0
end

---@param weights table<integer, number>
---@param what string
---@return LengthDraw
local function weighted(weights, what)
  local lengths, total = {}, 0
  for length, weight in pairs(weights) do
    if not is_length(length) or type(weight) ~= "number" or not (weight >= 0 and weight < math.huge) then
      errors.misuse("%s: weights map lengths to numbers, as in { [64] = 3, [512] = 1 }", what)
    end
    lengths[#lengths + 1], total = weight > 0 and length or nil, total + weight
  end
  if total == 0 then errors.misuse("%s: at least one weight must be above 0", what) end
  table.sort(lengths)
  return function(ctx)
    local left = ctx.rng:float() * total
    for _, length in ipairs(lengths) do
      left = left - weights[length]
      if left < 0 then return length end
    end
    return lengths[#lengths]
  end
end

---@param spec table
---@param what string
---@return LengthDraw
local function distribution(spec, what)
  local low, high = spec.min or 1, spec.max or M.MAX_TOKENS
  local centre = spec.mean or spec.median
  if centre < low or centre > high then errors.misuse("%s: %g is not between min and max", what, centre) end
  return function(ctx)
    for _ = 1, MAX_DRAWS do
      local value = spec.mean and ctx.rng:normal(centre, spec.sd)
        or centre * math.exp(ctx.rng:normal(0, spec.sigma))
      value = math.floor(value + 0.5)
      if value >= low and value <= high then return value end
    end
    return ctx.rng:int(low, high)
  end
end

---@param spec table
---@param what string
---@return LengthDraw
local function from_table(spec, what)
  if #spec == 2 and not spec.min and not spec.max then spec = { min = spec[1], max = spec[2] } end
  if #spec > 0 then errors.misuse("%s: write a length as %s", what, FORMS) end
  spec = schema.check(spec, FIELDS, what)
  if spec.min and spec.max and spec.min > spec.max then errors.misuse("%s: min is above max", what) end
  local form = table.concat(text.sorted_keys(spec), " ")
  if form == "weights" then return weighted(spec.weights, what) end
  if form == "max min" then
    return function(ctx)
      return ctx.rng:int(spec.min, spec.max)
    end
  end
  form = form:gsub("max ", ""):gsub("min ", "")
  if form == "mean sd" or form == "median sigma" then return distribution(spec, what) end
  return errors.misuse("%s: write a length as %s", what, FORMS)
end

---@param spec Length
---@param what string names the option in errors
---@return LengthDraw
function M.parse(spec, what)
  if type(spec) == "table" then return from_table(spec, what) end
  if type(spec) == "function" then
    return function(ctx)
      local value = spec(ctx)
      local length = type(value) == "number" and math.max(1, math.floor(value + 0.5))
      if value ~= value or not is_length(length) then
        errors.misuse("%s: the function gave %s, not a number of tokens", what, tostring(value))
      end
      return length --[[@as integer]]
    end
  end
  if not is_length(spec) then
    errors.misuse("%s must be a whole number from 1 to 100,000,000, not %s", what, tostring(spec))
  end
  return function()
    return spec --[[@as integer]]
  end
end

--- Splits an asked length into the text to write and what the server adds around it.
---@param ctx table
---@param asked integer
---@param options { include_overhead: boolean, token_ids: boolean? }
---@param at_least? integer tokens that the text cannot do without
---@return integer own tokens of text
---@return integer total what the server should count
function M.budget(ctx, asked, options, at_least)
  local overhead = options.token_ids and 0 or ctx:overhead()
  local own = options.include_overhead and asked - overhead or asked
  at_least = at_least or 1
  if own >= at_least then return own, own + overhead end
  -- Before the probe, the overhead is only a guess.
  if not ctx.target.known_overhead() then return at_least, at_least + overhead end
  log.warn_once(
    "datasets.too_short",
    "a prompt of %d tokens was asked for, but the shortest possible has %d, with the %d that the server adds; "
      .. "such prompts are sent at that length",
    asked,
    at_least + overhead,
    overhead
  )
  return at_least, at_least + overhead
end

return M
