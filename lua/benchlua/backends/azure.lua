local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

local API_VERSION = "2024-10-21"

---The URL may hold any leading part of the route, as the portal and the SDKs give it.
---@param route string such as /chat/completions
---@param model string
---@param target table
---@return string
local function path_of(route, model, target)
  local place, query = (target.url or ""):match("^([^?]*)(.*)$")
  local version = common.option(target, "api_version") or API_VERSION
  if place:find("/openai/v1%f[/%z]") then return "/v1" .. route end
  local is_whole = place:find("/deployments/[^/]") or place:find("/models%f[/%z]")
  local has_version = query:find("[?&]api%-version=")
  if version == "v1" and not (is_whole or has_version) then return "/openai/v1" .. route end
  local deployment = place:find("/openai/deployments/*$") and "/" or "/openai/deployments/"
  return (is_whole and "" or deployment .. common.escape(model))
    .. route
    .. (has_version and "" or "?api-version=" .. common.escape(version == "v1" and API_VERSION or version))
end

return bl.backend({
  description = "Azure OpenAI: chat, or completions; the model is the deployment's name",
  key_env = "AZURE_OPENAI_API_KEY",
  auth = function(key)
    return { ["api-key"] = key }
  end,
  needs_model = true, -- the model list names what could be deployed, not the deployments
  request = function(request, target)
    local options = setmetatable({ hosted = true }, { __index = target.options })
    local build = common.api(target, "chat", "completions") == "chat" and openai.chat or openai.completions
    local http = build(request, { options = options })
    http.path = path_of(http.path:match("^/v1(.*)"), request.model, target)
    return http
  end,
  decode = openai.decode,
  borrows_events = true,
})
