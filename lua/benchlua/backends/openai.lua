local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

return bl.backend({
  description = "OpenAI completions (/v1/completions), on any server",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  unsupported = common.cannot("tools", "tool_choice"),
  request = openai.completions,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
  tokenize = openai.tokenize,
  apply_template = openai.apply_template,
})
