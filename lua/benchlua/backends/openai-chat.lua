local openai = require("benchlua.backends.shared.openai")

return openai.text_backend({
  description = "OpenAI chat (/v1/chat/completions), on any server",
  request = openai.chat,
  apply_template = openai.apply_template,
})
