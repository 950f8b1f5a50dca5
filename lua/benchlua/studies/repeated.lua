-- `run --repeat`: a sweep over nothing, whose finding is how well each figure is known.
local format = require("benchlua.metrics.format")
local points = require("benchlua.studies.points")
local spread = require("benchlua.studies.spread")
local sweep = require("benchlua.studies.sweep")

local M = { run = sweep.run, count = sweep.count, precise = points.usual_figures }

---@param rows Spread[]
---@return string? sentence on the figure that is least well known
local function least_certain(rows)
  local widest, share = nil, -1
  for _, row in ipairs(rows) do
    if row.high and row.mean > 0 and row.unit ~= "share" and row.high / row.mean - 1 > share then
      widest, share = row, row.high / row.mean - 1
    end
  end
  return widest
    and ("Over %d runs, the least certain figure is %s: %s, give or take %s."):format(
      widest.runs,
      widest.figure,
      format.figure(widest.mean, widest.unit),
      format.share(share)
    )
end

---@param list StudyPoint[]
---@return string?
local function passes(list)
  local judged, failed, first = 0, 0, nil
  for number, point in ipairs(list) do
    judged, failed = judged + (point.pass == nil and 0 or 1), failed + (point.why and 1 or 0)
    first = first or point.why and ("run %d %s"):format(number, point.why)
  end
  if first then return ("%d of %s did not pass; %s."):format(failed, format.plural(judged, "run"), first) end
  return judged > 0 and #list[1].summary.thresholds > 0 and "Every valid run passed its thresholds." or nil
end

---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local sentences = sweep.caveats(plan, study)
  study.spread = spread.of_study(study)
  sentences[#sentences + 1] = least_certain(study.spread) or "An interval needs two valid runs with replies."
  sentences[#sentences + 1] = passes(study.points)
  study.conclusion = table.concat(sentences, " ")
  return sweep.exit_code(study.points, plan.strict)
end

return M
