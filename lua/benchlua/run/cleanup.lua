-- The one list of what must be undone: a server that was started, a scenario's `teardown`, open files.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")

local cleanup = {}

---@type function[]
local pending = {}

---Has `undo` called when the innermost `within` ends: that of a run, or else that of the command.
---@param undo fun(failure: benchlua.Error?) is told what has been raised
function cleanup.add(undo)
  pending[#pending + 1] = undo
end

---Calls `body`, and then undoes what it added, last first, however it ended. The first error is raised
---again, and later ones are warnings.
---@generic T
---@param body fun(...): T
---@param ... any
---@return T
function cleanup.within(body, ...)
  local outer = #pending
  local ok, result = xpcall(body, errors.explain, ...)
  while #pending > outer do
    local undone, failure = xpcall(table.remove(pending), errors.explain, not ok and result or nil)
    if not undone and ok then
      ok, result = false, failure
    elseif not undone then
      log.warn("%s", failure.message)
    end
  end
  if not ok then error(result, 0) end
  return result
end

---Until the innermost `within` ends, Ctrl-C only asks the code to stop, so that it can clean up.
function cleanup.defer_interrupts()
  local system = require("benchlua.native.system")
  system.defer_interrupts(true)
  cleanup.add(function()
    system.defer_interrupts(false)
  end)
end

return cleanup
