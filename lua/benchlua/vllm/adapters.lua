-- `throughput --lora-path`: finds an adapter among the server's models, or has the server load it for the run.
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local error_text = require("benchlua.reply.error_text")

local FIELDS = {
  path = { type = "string", required = true },
  count = { type = "integer", min = 1, default = 1 },
}

---@class VllmAdapters
---@field names string[] filled by `setup`
---@field setup fun(ctx: bl.TaskContext)
---@field teardown fun(ctx: bl.TaskContext)

---@param ctx bl.TaskContext
---@param path string
---@return string[] names under which the server already has it
local function served_names(ctx, path)
  local listing = ctx:http({ path = "/v1/models" }).json
  return lists.map(
    type(listing) == "table" and type(listing.data) == "table" and listing.data or {},
    function(model)
      return type(model) == "table" and (model.id == path or model.root == path) and model.id
    end
  )
end

---@param response table
---@return string
local function refusal(response)
  return response.error or ("HTTP %d: %s"):format(response.status, error_text(response.body))
end

---@param given { path: string, count: integer? }
---@return VllmAdapters
return function(given)
  local options, names, loaded = schema.check(given, FIELDS, "vllm.adapters"), {}, {}
  local function teardown(ctx)
    while loaded[1] do
      local name = table.remove(loaded)
      local response = ctx:http({ path = "/v1/unload_lora_adapter", json = { lora_name = name } })
      if response.status ~= 200 then
        log.warn("the adapter %s is still loaded: %s", name, refusal(response))
      end
    end
  end
  local function setup(ctx)
    local served = served_names(ctx, options.path)
    for i = 1, options.count do
      names[i] = served[i] or ("benchlua-lora-%d"):format(i)
      local body = { lora_name = names[i], lora_path = options.path }
      local response = not served[i] and ctx:http({ path = "/v1/load_lora_adapter", json = body })
      if response and response.status ~= 200 then
        teardown(ctx)
        errors.usage(
          "the server has the adapter %s under %d of the %d names needed, and did not load it (%s). Start it "
            .. "with --lora-modules NAME=PATH, or with VLLM_ALLOW_RUNTIME_LORA_UPDATING=1",
          options.path,
          #served,
          options.count,
          refusal(response)
        )
      end
      loaded[#loaded + 1] = response and names[i] or nil
    end
  end
  return { names = names, setup = setup, teardown = teardown }
end
