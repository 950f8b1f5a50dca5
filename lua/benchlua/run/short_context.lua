-- The default preset's lengths are our choice, so they give way to a server with a short context. The first run
-- that is made decides, since the runs of a study must be alike.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local tables = require("benchlua.util.tables")

local SHORT = { input = "80", output = "32" }

---@class ShortContext
---@field private is_short? boolean nil until a run has shown it
local ShortContext = {}
ShortContext.__index = ShortContext

---@param overrides Overrides
---@param run fun(overrides: Overrides): RunResult
---@return RunResult
function ShortContext:fit(overrides, run)
  if self.is_short == nil then
    local ran, result = xpcall(run, errors.explain, overrides)
    local failure = not ran and errors.explain(result)
    if failure and failure.kind ~= "too_long" then error(failure, 0) end
    self.is_short = not ran
    if ran then return result end
    log.note("the server's context is short: trying --input %s --output %s", SHORT.input, SHORT.output)
  end
  if not self.is_short then return run(overrides) end
  return run(tables.merge(overrides, { params = tables.merge(overrides.params or {}, SHORT) }))
end

---A study that is resumed goes on with the lengths that it had.
---@param run table run.json of one of its finished runs
function ShortContext:follow(run)
  self.is_short = tostring((run.params or {}).input) == SHORT.input
end

local M = {}

---@return ShortContext
function M.new()
  return setmetatable({}, ShortContext)
end

return M
