-- The last step of a run, alone or merged from shards: its documents are written, and its exit code is chosen.
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local outcome = require("benchlua.metrics.outcome")
local system = require("benchlua.native.system")

---@class RunResult
---@field summary table
---@field run table run.json
---@field dir? string
---@field exit_code integer
---@field partial? boolean another shard merges and reports the run, so `summary` and `run` are empty
---@field failure? benchlua.Error what ended it early, for the caller to report

---@param result RunResult
---@param collector? report.Collector
local function write(result, collector)
  folder.write_json(result.dir, "run.json", result.run)
  folder.write_json(result.dir, "summary.json", result.summary)
  if collector then
    require("benchlua.report.html").write(result.dir, result.summary, result.run, collector)
  end
end

local M = {}

---@param result table a RunResult without its exit code
---@param collector? report.Collector for the page, if there is to be one
---@param strict? boolean
---@return RunResult result
function M.conclude(result, collector, strict)
  if result.dir and not result.partial then
    local written, why = xpcall(write, errors.explain, result, collector)
    if not written and (result.failure or {}).code ~= errors.EXIT.write then
      result.failure = why --[[@as benchlua.Error]]
    end
  end
  local failure = result.failure --[[@as benchlua.Error?]]
  result.exit_code = system.interrupted() and errors.EXIT.interrupted
    or failure and failure.code
    or result.partial and errors.EXIT.ok
    or outcome.exit_code(result.summary, strict)
  return result
end

return M
