-- bl.datasets.sharegpt: real chats in a shuffled order, each asking for a reply as long as the recorded one.
local lengths = require("benchlua.datasets.shared.lengths")
local prompts = require("benchlua.datasets.shared.prompts")
local schema = require("benchlua.util.schema")
local source = require("benchlua.datasets.shared.source")
local tables = require("benchlua.util.tables")

local WHAT = "bl.datasets.sharegpt"

-- The limits are those of `vllm bench serve`, so that figures compare.
local DEFAULTS = {
  output_tokens = { type = lengths.TYPE .. "|string", default = "reply" },
  shuffle = { type = "boolean", default = true },
  turns = { type = "boolean", default = false },
  min_input_tokens = { type = "integer", min = 0, default = 4 },
  max_input_tokens = { type = "integer", min = 1, default = 1024 },
  min_output_tokens = { type = "integer", min = 1, default = 4 },
  max_total_tokens = { type = "integer", min = 2, default = 2048 },
}

---@param given? table
---@return function dataset
return function(given)
  local options = schema.check(given, tables.union(source.FIELDS, prompts.FIELDS, DEFAULTS), WHAT)
  if not options.path then options.name = options.name or "sharegpt" end
  return prompts.dataset("sharegpt", options, source.opener(options, source.PROMPTS, WHAT))
end
