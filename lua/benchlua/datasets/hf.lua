-- bl.datasets.hf: a dataset of the Hugging Face hub, by name.
local errors = require("benchlua.util.errors")
local hub_rows = require("benchlua.datasets.shared.hub_rows")
local prompts = require("benchlua.datasets.shared.prompts")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")

local WHAT = "bl.datasets.hf"

-- Unless told, fetch a row for each request, within these bounds.
local MIN_ROWS, MAX_ROWS = 1000, 20000

local FIELDS = {
  name = { type = "string", required = true },
  subset = "string",
  split = "string",
  max_rows = { type = "integer", min = 1 },
}

---@param given table
---@return function dataset
return function(given)
  local options = schema.check(given, tables.union(prompts.FIELDS, FIELDS), WHAT)
  if not options.name:find("^[%w_][%w._-]*/?[%w._-]*$") then
    errors.misuse('%s: `name` looks like "openai/gsm8k"; for a local file use bl.datasets.file', WHAT)
  end
  return prompts.dataset("hf", options, function(_, ctx)
    local max_rows = options.max_rows or math.min(math.max(ctx.requests or 0, MIN_ROWS), MAX_ROWS)
    return hub_rows.open(tables.union(options, { max_rows = max_rows }))
  end)
end
