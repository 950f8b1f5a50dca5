-- Calls a function with the JIT off. That is for work of bounded size that is done once, such as a run's page:
-- compiling it takes longer than it saves.
local errors = require("benchlua.util.errors")

---@generic T
---@param work fun(...): T
---@param ... any
---@return T
return function(work, ...)
  local compiles = jit.status()
  jit.off()
  local ok, result = xpcall(work, errors.explain, ...)
  if compiles then jit.on() end
  if not ok then error(result, 0) end
  return result
end
