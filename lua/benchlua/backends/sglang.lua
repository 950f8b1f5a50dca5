local bl = require("benchlua")
local openai = require("benchlua.backends.shared.openai")
local sglang = require("benchlua.backends.shared.sglang")

return bl.backend({
  description = "SGLang: completions, or chat",
  port = 30000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  request = openai.either,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
  tokenize = openai.tokenize,
  reset_cache = sglang.reset_cache,
})
