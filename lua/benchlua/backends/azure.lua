local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

local API_VERSION = "2024-10-21"

return bl.backend({
  description = "Azure OpenAI: chat, or completions; the model is the deployment's name",
  key_env = "AZURE_OPENAI_API_KEY",
  auth = function(key)
    return { ["api-key"] = key }
  end,
  needs_model = true, -- the model list names what could be deployed, not the deployments
  request = function(request, target)
    local options = { hosted = true, max_tokens_field = common.option(target, "max_tokens_field") }
    local build = common.api(target, "chat", "completions") == "chat" and openai.chat or openai.completions
    local http = build(request, { options = options })
    local version = common.option(target, "api_version") or API_VERSION
    if version == "v1" then
      http.path = "/openai" .. http.path
    else
      local deployment, route = common.escape(request.model), http.path:match("^/v1(.*)")
      http.path = ("/openai/deployments/%s%s?api-version=%s"):format(
        deployment,
        route,
        common.escape(version)
      )
    end
    return http
  end,
  decode = openai.decode,
  borrows_events = true,
})
