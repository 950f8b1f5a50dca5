local openai = require("benchlua.backends.shared.openai")
local sglang = require("benchlua.backends.shared.sglang")

return openai.text_backend({
  description = "SGLang: completions, or chat",
  port = 30000,
  request = openai.either,
  reset_cache = sglang.reset_cache,
})
