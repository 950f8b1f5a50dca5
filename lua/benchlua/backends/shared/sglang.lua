-- What SGLang's two protocols share.
local common = require("benchlua.backends.shared.common")

local M = {}

---SGLang refuses while requests are running.
---@param http BackendHttp
---@return boolean ok
---@return string? why
function M.reset_cache(http)
  local answer, why = common.ask(http, { method = "POST", path = "/flush_cache" })
  return answer ~= nil, why
end

return M
