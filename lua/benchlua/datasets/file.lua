-- bl.datasets.file: the user's own prompts, from JSON, JSON Lines, CSV or text.
local public_sets = require("benchlua.datasets.shared.public_sets")
local prompts = require("benchlua.datasets.shared.prompts")
local schema = require("benchlua.util.schema")
local source = require("benchlua.datasets.shared.source")
local tables = require("benchlua.util.tables")

local WHAT = "bl.datasets.file"

---@param given table|string the options, or just the path
---@return function dataset
return function(given)
  if type(given) == "string" then given = { path = given } end
  local options = schema.check(given, tables.union(source.FIELDS, prompts.FIELDS), WHAT)
  local open = source.opener(options, public_sets.PROMPTS, WHAT)
  return prompts.dataset("file", options, function()
    return open(prompts.expected_columns(options))
  end)
end
