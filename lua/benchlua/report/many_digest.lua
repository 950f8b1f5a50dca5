-- What `compare` of many results and `trend` found, as tables for the console, the page and the exports.
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local MARKS = { regression = " worse", improvement = " better", same = " same" }

---@param study table
---@return report.Table a row for each result but the first, and a column for each figure
function M.changes(study)
  local differences = lists.flatten(lists.pluck(study.comparisons, "differences"))
  local head, rows, column = { { "Change", align = "prose" } }, {}, {}
  for i, figure in ipairs(lists.unique(lists.pluck(differences, "figure"))) do
    head[i + 1], column[figure] = digest.term(figure), i + 1
  end
  for _, entry in ipairs(study.comparisons or {}) do
    local row = { { entry.label } }
    for i = 2, #head do
      row[i] = { "-" }
    end
    for _, difference in ipairs(entry.differences) do
      local words = format.change(difference.change)
        .. (MARKS[difference.verdict] or difference.change and " ?" or "")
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
  local sentences = {}
  for i, entries in ipairs(lists.group(study.comparisons, "untested")) do
    local labels = table.concat(lists.pluck(entries, "label"), ", ")
    sentences[i] = ("Cannot test %s against the first result: %s."):format(labels, entries.label)
  end
  sentences[#sentences + 1] = lists.where(study.comparisons, "method", "bootstrap")[1]
    and "With one run a side, the intervals miss run-to-run variation."
  sentences[#sentences + 1] = lists.pluck(lists.pluck(study.points, "summary"), "made_by")[1]
    and "A file of `vllm bench serve` does not tell whether its client kept up, or its server was overloaded."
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
      digest.term(shift.figure),
      { shown(shift.before, shift.unit) },
      { shown(shift.after, shift.unit) },
      { format.change(shift.change) },
      { shift.verdict, tone = study_digest.tone(shift) },
    }
  end
  return { head = head, rows = rows }
end

return M
