local bl = require("benchlua")
local openai = require("benchlua.backends.shared.openai")

return bl.backend({
  description = "OpenAI chat (/v1/chat/completions), on any server",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  request = openai.chat,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
  tokenize = openai.tokenize,
  apply_template = openai.apply_template,
})
