-- The blocks of a study's console summary that belong to `plan`, `trend` and `compare` of many results.
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local many_digest = require("benchlua.report.many_digest")
local plan_digest = require("benchlua.report.plan_digest")

local M = {}

local LOG_LINES = 5
local MARKS =
  { regression = " (worse)", improvement = " (better)", different = " (unclear)", unclear = " (unclear)" }

---@param log string[] a server's last lines
---@return string
function M.log(log)
  local lines = {}
  for i = math.max(1, #log - LOG_LINES + 1), #log do
    lines[#lines + 1] = "  | " .. layout.fit(log[i], 2 * layout.WIDTH)
  end
  return table.concat(lines, "\n")
end

---@param source report.Table
---@return string
local function plain_table(source)
  local rows = {}
  for i, cells in ipairs({ source.head, unpack(source.rows) }) do
    rows[i] = i == 1 and lists.map(lists.pluck(cells, 1), string.lower) or lists.pluck(cells, 1)
  end
  return rows[2] and layout.table(rows, { true, [#source.head] = true }) or ""
end

---@param study table
---@return string the settings, the best first, and why the failed ones failed
function M.plans(study)
  local lines = { plain_table(plan_digest.table(study)) }
  for _, fleet in ipairs(lists.where(study.plans, "result", "failed")) do
    local sentence = ("%s %s."):format(plan_digest.label(study, fleet), plan_digest.failure(fleet))
    lines[#lines + 1] = "\n" .. layout.labelled("Failed", sentence)
    lines[#lines + 1] = (fleet.server_log or {})[1] and M.log(fleet.server_log)
  end
  return table.concat(lines, "\n")
end

---@param study table
---@return string
function M.assumptions(study)
  return layout.lines(study.assumptions, function(sentence)
    return layout.paragraph("- ", sentence)
  end)
end

---One line for each result, with the figures that differ from the first's.
---@param study table
---@return string
function M.changes(study)
  local lines = {}
  for _, entry in ipairs(study.comparisons or {}) do
    local parts = {}
    for _, row in ipairs(entry.differences) do
      local verdict = not entry.untested and MARKS[row.verdict] or ""
      local shown = row.verdict ~= "same" and row.change ~= 0 and (row.change or row.verdict ~= "unclear")
      parts[#parts + 1] = shown and ("%s %s%s"):format(row.figure, format.change(row.change), verdict) or nil
    end
    local found = parts[1] and table.concat(parts, ", ") or "the same on every figure"
    lines[#lines + 1] = entry.differences[1]
      and layout.paragraph("", entry.label .. (entry.untested and ", untested:" or ":"))
        .. "\n"
        .. layout.paragraph("  ", found)
  end
  for _, sentence in ipairs(many_digest.limits(study)) do
    lines[#lines + 1] = layout.labelled("Limit", sentence)
  end
  return table.concat(lines, "\n")
end

---@param study table
---@return string
function M.shifts(study)
  return plain_table(many_digest.shifts(study))
end

return M
