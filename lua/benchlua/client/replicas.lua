-- Which of a target's replicas gets a request, and the header by which a router knows its session.
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

---@param url string one, or several with commas between them
---@return string[]
function M.urls(url)
  local list = text.split((url:gsub(",%s*(%a+://)", "\n%1")), "[^\n]+")
  return list[1] and list or { url }
end

---With affinity, a session stays on one replica. Without it, its requests go round them all.
---@param target Target
---@param request benchlua.Request gains the session's header, and its replica as a tag
---@param index integer of the session
---@param turn integer
---@param session_prefix string sets this run's sessions apart from those that a router has seen
---@return Target replica the target itself, if it has one URL
function M.route(target, request, index, turn, session_prefix)
  local sticky, replicas = target.affinity ~= false, target.replicas
  if target.session_header and sticky then
    request.headers =
      tables.union({ [target.session_header] = session_prefix .. index }, request.headers or {})
  end
  if not replicas then return target end
  local replica = replicas[((request.replica or sticky and index or index + turn - 1) - 1) % #replicas + 1]
  request.tags = tables.union({ replica = replica.url }, request.tags or {})
  return replica
end

return M
