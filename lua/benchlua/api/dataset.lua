-- A dataset is a function. This remembers what else its maker knows of it.
local errors = require("benchlua.util.errors")
local requests = require("benchlua.api.request")
local schema = require("benchlua.util.schema")

local dataset = {}

---@alias benchlua.Dataset fun(ctx: benchlua.Context): benchlua.Request?

---@class benchlua.DatasetSpec
---@field item benchlua.Dataset
---@field name? string
---@field options? table plain data, kept in run.json
---@field size? fun(ctx: benchlua.Context): integer? how many requests to send when the load gives no end

---@type table<function, benchlua.DatasetSpec>
local specs = setmetatable({}, { __mode = "k" })

local FIELDS = {
  item = { type = "function", required = true },
  name = "string",
  options = "table",
  size = "function",
}

---@param spec benchlua.DatasetSpec
---@return benchlua.Dataset
function dataset.define(spec)
  local checked = schema.check(spec, FIELDS, "bl.dataset")
  local item, problem = checked.item, requests.unwritable(checked.options and checked.options.extra)
  if problem then errors.misuse("the dataset's extra%s", problem) end
  local function produce(ctx)
    return item(ctx)
  end
  specs[produce] = checked
  return produce
end

---@param produce? function
---@return benchlua.DatasetSpec?
function dataset.about(produce)
  return specs[produce]
end

return dataset
