-- Counts which limit of which workload's SLO was missed.
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local M = {}

-- A limit that fewer requests miss calls for no cause by itself.
local TELLING_SHARE = 0.05
local PHASES = {
  ttft = { "wait" },
  ttfa = { "wait" },
  itl = { "stream" },
  tpot = { "stream" },
  e2el = { "wait", "stream" },
}

local shape = json.shape({ "workload", "limit", "limit_ms", "missed", "requests" })

---@class explain.SloWatch
---@field private workloads table<string, { judged: integer, missed: table<string, integer>, limits: table<string, table> }>
local Watch = {}
Watch.__index = Watch

---@param scenario table as run.json describes it
---@return explain.SloWatch
function M.new(scenario)
  local workloads = {}
  for name, workload in pairs(scenario.workloads or {}) do
    workloads[name] = { judged = 0, missed = {}, limits = {} }
    for limit, seconds in pairs(workload.slo or {}) do
      workloads[name].limits[limit] = { [limit] = seconds }
    end
  end
  return setmetatable({ workloads = workloads }, Watch)
end

---@param seen Observation
function Watch:add(seen)
  local workload = self.workloads[seen.workload]
  if seen.good == nil or not (seen.measured and workload) then return end
  workload.judged = workload.judged + 1
  if seen.good then return end
  local missed = workload.missed
  if seen.outcome ~= "ok" then
    local limit = seen.outcome == "cancelled" and "ttft" or "failed"
    missed[limit] = (missed[limit] or 0) + 1
    return
  end
  for limit, alone in pairs(workload.limits) do
    if not seen:meets(alone) then missed[limit] = (missed[limit] or 0) + 1 end
  end
end

---@return table[] misses the summary's `slo_misses`
---@return table<string, table<string, true>> phases for each workload, where it missed: "wait" or "stream"
function Watch:describe()
  local misses, phases = json.array({}), {}
  for _, name in ipairs(text.sorted_keys(self.workloads)) do
    local workload = self.workloads[name]
    phases[name] = {}
    for _, limit in ipairs(text.sorted_keys(workload.missed)) do
      local count, alone = workload.missed[limit], workload.limits[limit]
      local limit_ms = alone and limit ~= "rtf" and math.floor(alone[limit] * 1e6 + 0.5) / 1e3 or nil
      misses[#misses + 1] = shape({
        workload = name,
        limit = limit,
        limit_ms = limit_ms,
        missed = count,
        requests = workload.judged,
      })
      for _, phase in ipairs(count >= TELLING_SHARE * workload.judged and PHASES[limit] or {}) do
        phases[name][phase] = true
      end
    end
  end
  return misses, phases
end

return M
