-- What `compare` of many results and `trend` found, as tables for the console, the page and the exports.
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local MARKS = { regression = " worse", improvement = " better", same = " same" }

---@param study table
---@return report.Table a row for each result but the first, and a column for each figure
function M.changes(study)
  local head, rows, column = { { "Change", align = "prose" } }, {}, {}
  for _, entry in ipairs(study.comparisons or {}) do
    for _, difference in ipairs(entry.differences) do
      if not column[difference.figure] then
        head[#head + 1] = { digest.title(difference.figure), term = difference.figure }
        column[difference.figure] = #head
      end
    end
  end
  for _, entry in ipairs(study.comparisons or {}) do
    local row = { { entry.label } }
    for i = 2, #head do
      row[i] = { "-" }
    end
    for _, difference in ipairs(entry.differences) do
      local words = format.change(difference.change) .. (MARKS[difference.verdict] or " ?")
      local decided = difference.verdict == "regression" or difference.verdict == "improvement"
      row[column[difference.figure]] = { words, tone = decided and study_digest.tone(difference) or nil }
    end
    rows[#rows + 1] = entry.differences[1] and row
  end
  return { head = head, rows = rows }
end

---@param study table
---@return string[] sentences on what was not tested, and on how the rest was
function M.limits(study)
  local sentences, reasons, labels, weak = {}, {}, {}, false
  for _, entry in ipairs(study.comparisons or {}) do
    local why = entry.untested
    weak = weak or entry.method == "bootstrap"
    if why then
      reasons[#reasons + 1] = not labels[why] and why or nil
      labels[why] = (labels[why] and labels[why] .. ", " or "") .. entry.label
    end
  end
  for i, why in ipairs(reasons) do
    sentences[i] = ("Cannot test %s: %s."):format(labels[why], why)
  end
  sentences[#sentences + 1] = weak and "With one run a side, the intervals miss run-to-run variation." or nil
  for _, point in ipairs(study.points) do
    if point.summary.made_by then
      sentences[#sentences + 1] =
        "A file of `vllm bench serve` does not tell whether its client kept up, or its server was overloaded."
      break
    end
  end
  return sentences
end

---@param study table
---@return report.Table
function M.shifts(study)
  local head = {
    { "Shift at", align = "prose" },
    { "Figure", align = "left" },
    { "Before" },
    { "After" },
    { "Change" },
    { "Verdict" },
  }
  local rows, lines = {}, study.lines or {}
  local several = lines[1] and lines[1].series ~= lines[#lines].series
  for i, shift in ipairs(study.shifts or {}) do
    local shown = shift.unit == "ms" and format.figure
      or shift.unit == "share" and format.share
      or format.number
    rows[i] = {
      { several and ("%s (%s)"):format(shift.run, shift.series) or shift.run },
      { digest.title(shift.figure), term = shift.figure },
      { shown(shift.before, shift.unit) },
      { shown(shift.after, shift.unit) },
      { format.change(shift.change) },
      { shift.verdict, tone = study_digest.tone(shift) },
    }
  end
  return { head = head, rows = rows }
end

return M
