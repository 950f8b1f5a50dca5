local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

return bl.backend({
  description = "ScaleLLM: completions, or chat",
  port = 8080,
  metrics_path = "/metrics",
  unsupported = common.cannot("min_tokens", "seed", "tools", "tool_choice", "response_format"),
  request = function(request, target)
    local http = openai.either(request, target)
    if not http.json.messages then
      http.json.prompt = common.prompt(request) -- it takes no token ids
    end
    return http
  end,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
})
