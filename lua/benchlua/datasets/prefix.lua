-- bl.datasets.prefix: groups of prompts that share a prefix, to measure a prefix cache at a chosen hit rate.
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local shuffle = require("benchlua.datasets.shared.shuffle")
local synthetic = require("benchlua.datasets.shared.synthetic")

local WHAT = "bl.datasets.prefix"
local DEFAULT_SHARE = 0.5

local FIELDS = {
  groups = { type = "integer", default = 10, min = 1, max = 1e7 },
  share = { type = "number", min = 0, max = 1 },
  prefix_tokens = { type = "integer", min = 0 },
  zipf = { type = "number", above = 0 },
}

--- Each round visits every group once, in an order of its own: a fixed order would pin each group to one
--- server behind a round-robin balancer, and flatter its cache.
---@param groups integer
---@return fun(ctx: table): integer
local function even_groups(groups)
  local current_draw, order
  return function(ctx)
    local round, place = math.floor((ctx.index - 1) / groups), (ctx.index - 1) % groups + 1
    local rng = ctx:shared_rng("prefix round " .. round)
    local draw = rng:float()
    if draw ~= current_draw then
      current_draw, order = draw, shuffle.new(groups, rng)
    end
    return order(place)
  end
end

---@param given? table
---@return function dataset
return function(given)
  local options, input_length, output_length = synthetic.options(given, FIELDS, WHAT)
  local fixed = options.prefix_tokens
  if fixed and options.share then errors.misuse("%s: give share or prefix_tokens, not both", WHAT) end
  if fixed and type(options.input_tokens) == "number" and fixed > options.input_tokens then
    errors.misuse(
      "%s: input_tokens includes the prefix, so it must be at least prefix_tokens (%d)",
      WHAT,
      fixed
    )
  end
  local even_group = even_groups(options.groups)
  local own_key = synthetic.own_key()

  return bl.dataset({
    name = "prefix",
    options = options,
    item = function(ctx)
      local own, total = lengths.budget(ctx, input_length(ctx), options)
      local shared = math.min(own, fixed or math.floor(own * (options.share or DEFAULT_SHARE) + 0.5))
      local group = options.zipf and ctx.rng:zipf(options.groups, options.zipf) or even_group(ctx)
      local pieces =
        { { tokens = shared, key = own_key(ctx) .. "prefix group " .. group }, { tokens = own - shared } }
      return synthetic.item(ctx, options, pieces, total, output_length(ctx))
    end,
  })
end
