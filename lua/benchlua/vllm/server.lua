-- What the `bench` commands ask of the server around a run: its profiler and its counters.
local common = require("benchlua.backends.shared.common")
local counters = require("benchlua.vllm.output.counters")
local log = require("benchlua.util.log")

local M = {}

-- A profiler writes its trace before it answers, which takes many minutes for a large model.
local PROFILER_TIMEOUT_S, COUNTERS_TIMEOUT_S = 6 * 3600, 10

---@param target Target
---@param action "start"|"stop"
---@return boolean ok
function M.profile(target, action)
  local call = { method = "POST", path = ("/%s_profile"):format(action) }
  local answer, why = common.ask(target:http(PROFILER_TIMEOUT_S), call)
  if not answer then
    log.warn("the profiler did not %s: %s. vLLM has this route only with --profiler-config", action, why)
  end
  return answer ~= nil
end

---@param target Target
---@return table<string, number>? counters nil if the server shows none
function M.counters(target)
  local response = target:http(COUNTERS_TIMEOUT_S)({ path = "/metrics" })
  return response and response.status == 200 and counters.read(response.body) or nil
end

return M
