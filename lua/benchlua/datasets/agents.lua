-- bl.datasets.agents: recorded sessions as graphs of calls, for bl.replay. The format is told by the content.
local sessions = require("benchlua.datasets.sessions")

---@param given bl.AgentsOptions
---@return function dataset
return function(given)
  return sessions.dataset(given, "agents")
end
