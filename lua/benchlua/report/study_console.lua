-- A study's summary for a terminal of 80 columns. The conclusion comes last, nearest the prompt.
local digest = require("benchlua.report.digest")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local MAX_FAILURES, MAX_VALUE_WIDTH = 8, 24
local HEADINGS = {
  requests_per_s = { "requests", "/s" },
  output_tokens_per_s = { "output", "tokens/s" },
  slo_attainment = { "within", "slo" },
  cache_hit_rate = { "input", "cached" },
  cost_per_m_output = { "cost/M", "output" },
  error_rate = { "", "errors" },
}
-- What a table that is too wide does without, in order, unless a threshold names it.
local DISPENSABLE = { "^e2el.*p99$", "^requests_per_s$", "^ttft.*p50$", "^slo_attainment$", "^tpot.p50$" }
local METHODS = {
  paired = "a paired t interval on the runs' log ratios, Holm-corrected",
  runs = "Welch's t interval on the runs' logarithms, Holm-corrected",
  bootstrap = "a block bootstrap. That is weaker evidence: one run a side cannot show how runs vary",
}

---@param label string
---@param sentence string
---@return string
local function said(label, sentence)
  return layout.paragraph(("%-12s"):format(label), sentence)
end

---@param study table
---@return string
local function heading(study)
  local mock = study.mock and ", on the MOCK, a simulated server: these are no real model's figures" or ""
  local lines = { said("Study", ("%s of %s%s"):format(study.kind, study.name, mock)) }
  if study.sides then
    lines[2], lines[3] = said("A", study.sides.a.label), said("B", study.sides.b.label)
  end
  return table.concat(lines, "\n")
end

---@param study table
---@return string[] names
---@return table<string, boolean> gated those that thresholds name
local function columns_of(study)
  local summaries, gated, names, shown = {}, {}, {}, {}
  for i, point in ipairs(study.points) do
    summaries[i] = point.summary
  end
  local candidates = digest.columns(summaries)
  for _, result in ipairs(summaries[1].thresholds) do
    candidates[#candidates + 1], gated[result.figure] = result.figure, true
  end
  for _, name in ipairs(candidates) do
    names[#names + 1], shown[name] = not shown[name] and name or nil, true
  end
  return names, gated
end

---@param figure Figure
---@return string[] two lines
local function heading_of(figure)
  if HEADINGS[figure.name] or not figure.stat then return HEADINGS[figure.name] or { "", figure.name } end
  return { figure.name:sub(1, -#figure.stat - 2), figure.stat .. (figure.unit == "ms" and " ms" or "") }
end

---@param study table
---@param names string[]
---@return string
local function runs_table(study, names)
  local columns, rows = figures.parse_all(names), { { "" }, { "run" } }
  local function add_heading(lines)
    table.insert(rows[1], lines[1])
    table.insert(rows[2], lines[2])
  end
  for _, name in ipairs(study.over) do
    add_heading({ "", name })
  end
  for _, figure in ipairs(columns) do
    add_heading(heading_of(figure))
  end
  add_heading({ "", "result" })
  for i, point in ipairs(study.points) do
    local row = { point.side and ("%s %d"):format(point.side:upper(), point.pair) or tostring(i) }
    for _, name in ipairs(study.over) do
      row[#row + 1] = layout.fit(study_digest.value(point.params[name]), MAX_VALUE_WIDTH)
    end
    for _, figure in ipairs(columns) do
      row[#row + 1] = (figure.unit == "share" and format.share or format.number)(figures.ranked(point.summary, figure))
    end
    row[#row + 1] = point.confirms and point.pass and "confirmed" or study_digest.result(point)[1]
    rows[i + 2] = row
  end
  return layout.table(rows, { true, [#rows[2]] = true })
end

---@param study table
---@return string
local function runs(study)
  if #study.points == 0 then return "" end
  local names, gated = columns_of(study)
  local drawn = runs_table(study, names)
  for _, pattern in ipairs(DISPENSABLE) do
    if not drawn:find(("[^\n]"):rep(layout.WIDTH + 1)) then break end
    for i = #names, 1, -1 do
      if names[i]:find(pattern) and not gated[names[i]] then table.remove(names, i) end
    end
    drawn = runs_table(study, names)
  end
  return drawn
end

---@param study table
---@return string
local function failures(study)
  local lines, count = {}, 0
  for i, point in ipairs(study.points) do
    local why = point.why or point.pass == nil and "is INVALID. " .. (point.summary.verdict.reasons[1] or "")
    count = count + (why and 1 or 0)
    local run = point.side and ("%s %d"):format(point.side:upper(), point.pair) or "Run " .. i
    lines[#lines + 1] = why and count <= MAX_FAILURES and said(run, why) or nil
  end
  lines[#lines + 1] = count > MAX_FAILURES and said("", ("and %d more"):format(count - MAX_FAILURES)) or nil
  return table.concat(lines, "\n")
end

---@param source report.Table
---@param name_of fun(row: integer): string in place of a row's title, spelled as thresholds spell it
---@param keep_second boolean whether the second column, which is prose, is shown
---@return string
local function plain_table(source, name_of, keep_second)
  local rows = {}
  for r, cells in ipairs({ source.head, unpack(source.rows) }) do
    rows[r] = { r > 1 and name_of(r - 1) or "" }
    for c = keep_second and 2 or 3, #cells do
      table.insert(rows[r], cells[c][1])
    end
  end
  return #rows > 1 and layout.table(rows, { true, keep_second }) or ""
end

---@param study table
---@return string
local function differences(study)
  local rows = study.differences or {}
  if #rows == 0 then return "" end
  local lines = {
    plain_table(study_digest.differences(study), function(row)
      return rows[row].figure
    end, false),
  }
  for _, row in ipairs(rows) do
    lines[#lines + 1] = row.note and layout.paragraph("  ", ("%s: %s"):format(row.figure, row.note))
  end
  lines[#lines + 1] = layout.paragraph("", ("The intervals are from %s."):format(METHODS[study.method]))
  return table.concat(lines, "\n")
end

---@param study table
---@return string
local function judgement(study)
  local lines = {}
  for i, warning in ipairs(study.warnings) do
    lines[i] = said("Warning", warning)
  end
  lines[#lines + 1] = study.incomplete_reason and said("PARTIAL", study.incomplete_reason)
  return table.concat(lines, "\n")
end

---@param study table
---@return string
function M.summary(study)
  local spread = plain_table(study_digest.spread(study), function(row)
    return study.spread[row].figure
  end, #study.over > 0)
  return layout.page({
    heading(study),
    runs(study),
    failures(study),
    spread,
    differences(study),
    judgement(study),
    layout.paragraph("", study.conclusion),
  })
end

return M
