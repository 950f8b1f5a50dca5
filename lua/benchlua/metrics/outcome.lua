-- The exit code that a run's summary calls for.
local EXIT = require("benchlua.util.errors").EXIT

local M = {}

---Users who all hung up on a working server are no failure of the run.
---@param summary table
---@return boolean
function M.nothing_succeeded(summary)
  local requests = summary.requests
  return requests.ok == 0 and (requests.failed > 0 or not summary.metrics.cancelled_ttft_ms)
end

---Interruption, write errors and script errors come before these, and are the caller's to know.
---@param summary table
---@param strict? boolean
---@return integer
function M.exit_code(summary, strict)
  if M.nothing_succeeded(summary) then return EXIT.probe end
  if not summary.verdict.valid and (strict or #summary.thresholds > 0) then return EXIT.invalid end
  for _, result in ipairs(summary.thresholds) do
    if not result.pass then return EXIT.threshold end
  end
  return 0
end

return M
