-- Notices a study that varies one limit on the load while another one holds the load back. Its curve is
-- then flat, and says nothing of the server.
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local KEPT_UP_SHARE = 0.9

---@param summary table
---@return integer? the cap on concurrency, if one holds for the whole run
local function cap_of(summary)
  local cap
  for _, stage in ipairs(summary.load.stages or {}) do
    if stage.phase == "measure" then
      if not stage.concurrency or (cap or stage.concurrency) ~= stage.concurrency then return nil end
      cap = stage.concurrency
    end
  end
  return cap
end

---@param summary table
---@return number? the rate asked, if the server took all of it, so that throughput only repeats it
function M.rate_limit(summary)
  local load = summary.load
  local kept_up = not summary.overloaded
    and (load.achieved_per_s or 0) >= KEPT_UP_SHARE * (load.planned_per_s or math.huge)
  return kept_up and load.asked_per_s or nil
end

---@param point StudyPoint
---@param varied table<string, boolean>
---@return string? sentence with a place for the points' names
local function limit_on(point, varied)
  local summary = point.summary
  local rate, cap = M.rate_limit(summary), cap_of(summary)
  if not cap then return nil end
  if varied.concurrency and not varied.rate and rate then
    local sentence = "The rate of %s, not the cap on concurrency, set the load at %%s: "
      .. "add --rate inf, or remove the scenario's `rate`."
    return sentence:format(format.figure(rate, "/s"))
  elseif
    varied.concurrency
    and not summary.load.scheduled
    and not summary.sessions
    and summary.requests.sent < cap
  then
    return "There were fewer requests than the cap on concurrency at %s: raise --requests."
  elseif
    varied.rate
    and not varied.concurrency
    and summary.overloaded
    and summary.peak_concurrency >= cap
  then
    return ("Requests waited for the cap on concurrency of %d at %%s: "):format(cap)
      .. "raise --concurrency to see what the server itself can take."
  end
  return nil
end

---@param study table
---@return string? sentence on the limit that held the load back, and how to lift it
function M.describe(study)
  local varied, sentence, values = lists.set(study.over), nil, {}
  local name = varied.concurrency and "concurrency" or "rate"
  for _, point in ipairs(study.points) do
    local found = limit_on(point, varied)
    sentence = sentence or found
    values[#values + 1] = found and found == sentence and study_digest.value(point.params[name]) or nil
  end
  return sentence and sentence:format(name .. "=" .. table.concat(lists.unique(values), ", "))
end

return M
