-- bl.dataset: a dataset function, with what else its maker knows of it.
local errors = require("benchlua.util.errors")
local origins = require("benchlua.api.origins")
local requests = require("benchlua.api.request")
local schema = require("benchlua.util.schema")

local dataset = {}

---@alias benchlua.Dataset fun(ctx: benchlua.Context): benchlua.Request?

local FIELDS = {
  item = { type = "function", required = true },
  name = "string",
  options = "table",
  size = "function",
}

---@param spec Origin
---@return benchlua.Dataset
function dataset.define(spec)
  local checked = schema.check(spec, FIELDS, "bl.dataset")
  local item, problem = checked.item, requests.unwritable(checked.options and checked.options.extra)
  if problem then errors.misuse("the dataset's extra%s", problem) end
  return origins.note(checked, function(ctx)
    return item(ctx)
  end)
end

return dataset
