-- What a run's summary decides: whether its result stands, and the exit code that it calls for.
local EXIT = require("benchlua.util.errors").EXIT

local M = {}

---Users who all hung up on a working server are no failure of the run.
---@param summary table
---@return boolean
function M.nothing_succeeded(summary)
  local requests = summary.requests
  return requests.ok == 0 and (requests.failed > 0 or not summary.metrics.cancelled_ttft_ms)
end

---Whether the run passes, or fails, whatever the client's noise did to it.
---@param summary table
---@return boolean
function M.stands(summary)
  if summary.verdict.valid then return true end
  if type(summary.bounds) ~= "table" then return false end
  local all = summary.bounds.overload_settled == true
  for _, result in ipairs(summary.thresholds) do
    if result.settled and not result.pass then return true end
    all = all and result.settled == true
  end
  return all
end

---Whether the run's being INVALID is what its exit code must say.
---@param summary table
---@param strict? boolean
---@return boolean
function M.is_spoiled(summary, strict)
  if strict then return not summary.verdict.valid end
  return #summary.thresholds > 0 and not M.stands(summary)
end

---Interruption, write errors and script errors come before these, and are the caller's to know.
---@param summary table
---@param strict? boolean
---@return integer
function M.exit_code(summary, strict)
  if M.nothing_succeeded(summary) or summary.server_failure then return EXIT.probe end
  if M.is_spoiled(summary, strict) then return EXIT.invalid end
  for _, result in ipairs(summary.thresholds) do
    if not result.pass then return EXIT.threshold end
  end
  return 0
end

return M
