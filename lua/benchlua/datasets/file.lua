-- bl.datasets.file: the user's own prompts, from JSON, JSON Lines, CSV or text.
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
  return prompts.dataset("file", options, source.opener(options, source.PROMPTS, WHAT))
end
