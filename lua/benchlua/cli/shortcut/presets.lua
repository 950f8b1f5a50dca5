-- The scenarios that --preset names. The first line of each says what it is.
local assets = require("benchlua.native.assets")
local errors = require("benchlua.util.errors")
local text = require("benchlua.util.text")

local presets = {}

presets.DEFAULT = "quick"
presets.NAMES =
  { "quick", "chat", "rag", "coding-agent", "inferencex-8k-1k", "artificial-analysis", "mlperf" }

---@param name string
---@return string source
function presets.source(name)
  return assets.read(("benchlua/cli/presets/%s.lua"):format(name))
    or errors.usage("there is no preset `%s`; %s", name, text.suggest(name, presets.NAMES))
end

return presets
