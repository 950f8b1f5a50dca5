local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

return openai.text_backend({
  description = "OpenAI completions (/v1/completions), on any server",
  unsupported = common.cannot("tools", "tool_choice"),
  request = openai.completions,
  apply_template = openai.apply_template,
})
