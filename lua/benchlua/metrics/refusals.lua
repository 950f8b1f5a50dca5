-- A server must not look fast by refusing work. So a failed request ranks as the slowest, like one
-- that timed out, unless the scenario has a threshold of its own on errors that covers it.
local groups = require("benchlua.metrics.groups")

local M = {}

-- stylua: ignore
local ERROR_FIGURES = {
  error_rate = true, ["requests.failed"] = true, ["sessions.error_rate"] = true, ["sessions.failed"] = true,
}
local NO_TAGS = {}

---@param figure Figure
---@return boolean whether a threshold on it is a limit on errors
function M.is_limit(figure)
  return ERROR_FIGURES[figure.base] == true
end

---Marks a failed request as lost, unless one of the thresholds answers for it.
---@param seen Observation
---@param thresholds Threshold[]
function M.rank(seen, thresholds)
  if seen.outcome ~= "failed" then return end
  for _, threshold in ipairs(thresholds) do
    local figure = threshold.figure
    if M.is_limit(figure) and groups.has_all(seen.record.tags or NO_TAGS, figure.tags or NO_TAGS) then
      return
    end
  end
  seen.lost = true
end

return M
