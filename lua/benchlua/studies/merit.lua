-- What bars a run from being called best, cheapest or better, however fast it was.
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local refusals = require("benchlua.metrics.refusals")

local M = {}

---From this share on, errors count against a run; and so does this much more than another run's.
M.ERROR_MARGIN = 0.01
local MIN_ATTAINMENT = 0.99

---@param summary table
---@param matches fun(figure: Figure): boolean
---@return boolean
local function has_threshold(summary, matches)
  for _, result in ipairs(summary.thresholds) do
    if result.pass and matches(assert(figures.parse(result.figure))) then return true end
  end
  return false
end

---@param summaries table[] runs of one setting
---@return number share of their requests that failed or were never sent
function M.failed_share(summaries)
  local failed, due = 0, 0
  for _, summary in ipairs(summaries) do
    local requests = summary.requests
    failed, due = failed + requests.failed + requests.unsent, due + requests.sent + requests.unsent
  end
  return failed / math.max(due, 1)
end

---A scenario says how often its slo must be met with a threshold on slo_attainment. Else it is 99%.
---@param summaries table[] runs of one setting
---@return string? why worded to follow the setting's name
function M.missed_slo(summaries)
  local sum, count = 0, 0
  for _, summary in ipairs(summaries) do
    local answered = has_threshold(summary, function(figure)
      return figure.base == "slo_attainment"
    end)
    if summary.slo_attainment and not answered then
      sum, count = sum + summary.slo_attainment, count + 1
    end
  end
  if count == 0 or sum / count >= MIN_ATTAINMENT - 1e-9 then return nil end
  return ("met the slo for only %s of its requests"):format(format.share(sum / count))
end

---@param summaries table[] runs of one setting
---@param least number the lowest share of failures among its rivals
---@return string? why worded to follow the setting's name
function M.failed_more(summaries, least)
  local share = M.failed_share(summaries)
  local allowed = has_threshold(summaries[1], refusals.is_limit) and least or 0
  if share < allowed + M.ERROR_MARGIN then return nil end
  return ("failed %s of its requests"):format(format.share(share))
end

return M
