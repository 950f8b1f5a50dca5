local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

return bl.backend({
  description = "vLLM: completions, or chat",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  request = openai.either,
  decode = openai.decode,
  borrows_events = true,
  models = openai.models,
  tokenize = openai.tokenize,
  apply_template = openai.apply_template,
  reset_cache = function(http)
    local answer, why = common.ask(http, { method = "POST", path = "/reset_prefix_cache" })
    if not answer then
      return false, why .. " (vLLM has this route only with VLLM_SERVER_DEV_MODE=1)"
    elseif answer.success == false then
      return false, "vLLM kept its cache: requests are still using it"
    end
    return true
  end,
})
