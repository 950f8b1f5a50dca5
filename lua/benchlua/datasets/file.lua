-- bl.datasets.file: the user's own prompts, from JSON, JSON Lines, CSV or text.
local check_options = require("benchlua.datasets.shared.check_options")
local public_sets = require("benchlua.datasets.shared.public_sets")
local prompts = require("benchlua.datasets.shared.prompts")
local source = require("benchlua.datasets.shared.source")

local WHAT = "bl.datasets.file"

---@param given table|string the options, or just the path
---@return function dataset
return function(given)
  if type(given) == "string" then given = { path = given } end
  local options = check_options(given, WHAT, source.FIELDS, prompts.FIELDS)
  local open = source.opener(options, public_sets.PROMPTS, WHAT)
  return prompts.dataset("file", options, function()
    return open(prompts.expected_columns(options))
  end)
end
