local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

return bl.backend({
  description = "LMDeploy: completions, or chat",
  port = 23333,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  request = function(request, target)
    local http = openai.either(request, target)
    local body = http.json
    if not body.messages then
      body.prompt = common.prompt(request) -- it takes no token ids
      common.drop(body, "min_tokens")
      common.drop(body, "logprobs")
    end
    body.min_new_tokens, body.min_tokens = body.min_tokens, nil
    return http
  end,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
  tokenize = function(http, text)
    local call = { path = "/v1/encode", json = { input = text, add_bos = false } }
    return (common.ask_for(http, call, "input_ids", "table"))
  end,
})
