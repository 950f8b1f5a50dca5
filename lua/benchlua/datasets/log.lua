-- bl.datasets.log: a gateway's log of whole request bodies, for bl.replay.
local sessions = require("benchlua.datasets.sessions")

---@param given bl.AgentsOptions
---@return function dataset
return function(given)
  return sessions.dataset(given, "log")
end
