-- Adds to a dataset's items what vLLM adds to every request: an id, an adapter, and fixed fields.
local datasets = require("benchlua.api.dataset")
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")
local system = require("benchlua.native.system")
local twister = require("benchlua.vllm.random.twister")

local FIELDS = {
  id_prefix = "string",
  ignore_eos = "boolean",
  logprobs = { type = "integer", min = 0 },
  lora_modules = "list",
  lora_assignment = { type = "string", default = "random", one_of = { "random", "round-robin" } },
  seed = { type = "integer", min = 0, max = 2 ^ 32 - 1 },
}

---@param options table
---@return fun(ctx: table): string
local function adapter_chooser(options)
  local modules, chosen, generator = options.lora_modules, {}, nil
  return function(ctx)
    if options.lora_assignment == "round-robin" then return modules[(ctx.index - 1) % #modules + 1] end
    generator = generator or twister.python(options.seed or ctx.seed)
    for index = #chosen + 1, ctx.index do
      chosen[index] = modules[generator:python_index(#modules)]
    end
    return chosen[ctx.index]
  end
end

---@param dataset fun(ctx: table): table?
---@param options table
---@return fun(ctx: table): table?
return function(dataset, options)
  options = schema.check(options, FIELDS, "vllm.requests")
  local about = origins.of(dataset) or {}
  local id_prefix = options.id_prefix or ("bench-%08x-"):format(system.random_key() % 2 ^ 32)
  local choose_adapter = options.lora_modules and adapter_chooser(options)
  return datasets.define({
    name = about.name,
    options = about.options,
    size = about.size,
    item = function(ctx)
      local item = dataset(ctx)
      if not item then return nil end
      item.number, item.logprobs = ctx.index - 1, options.logprobs
      item.ignore_eos = options.ignore_eos or item.ignore_eos
      item.model = choose_adapter and choose_adapter(ctx) or item.model
      -- The probe and the warm-up replay the first indexes, and must not take those requests' ids.
      if ctx.phase == "measure" then item.headers = { ["x-request-id"] = id_prefix .. item.number } end
      return item
    end,
  })
end
