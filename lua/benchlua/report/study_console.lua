-- A study's summary for a terminal of 80 columns. The conclusion comes last, nearest the prompt.
local figures = require("benchlua.metrics.figures")
local findings = require("benchlua.report.findings_console")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local study_digest = require("benchlua.report.study_digest")

local M = {}

local said = layout.labelled

local MAX_FAILURES, MAX_VALUE_WIDTH, MAX_REASONS = 8, 24, 3
local HEADINGS = {
  requests_per_s = { "requests", "/s" },
  ["load.served_per_s"] = { "served", "/s" },
  output_tokens_per_s = { "output", "tokens/s" },
  slo_attainment = { "within", "slo" },
  cache_hit_rate = { "input", "cached" },
  output_tokens_per_s_per_gpu = { "tokens/s", "a GPU" },
  ["user_tokens_per_s.p50"] = { "tokens/s", "a user" },
  cost_per_m_output = { "cost/M", "output" },
  error_rate = { "", "errors" },
}
-- What a table that is too wide does without, in order, unless a threshold names it.
local DISPENSABLE = {
  "^e2el.*p99$",
  "^requests_per_s$",
  "^ttft.*p50$",
  "^response_latency.p50$",
  "^transcript_lag.p50$",
  "^slo_attainment$",
  "^tpot.p50$",
}
local METHODS = {
  paired = "a paired t interval on the runs' log ratios, Holm-corrected",
  runs = "Welch's t interval on the runs' logarithms, Holm-corrected",
  bootstrap = "a block bootstrap. That is weaker evidence: one run a side cannot show how runs vary",
}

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
  local gated = lists.pluck(study.points[1].summary.thresholds, "figure")
  return lists.unique(lists.append(study_digest.columns(study), gated)), lists.set(gated)
end

---Paths and URLs differ at their ends.
---@param value string
---@return string
local function tail_of(value)
  if #value <= MAX_VALUE_WIDTH or not value:find("/") then return layout.fit(value, MAX_VALUE_WIDTH) end
  return "..." .. value:sub(3 - MAX_VALUE_WIDTH):gsub("^[\128-\191]+", "")
end

---@param figure Figure
---@return string[] two lines
local function heading_of(figure)
  local counted = not HEADINGS[figure.name] and figure.unit == "/s" and figure.name:match("^(.*)_per_s$")
  if counted then return { counted, "/s" } end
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
    local row =
      { point.side and ("%s %d"):format(point.side:upper(), point.pair) or i .. study_digest.length(point) }
    for _, name in ipairs(study.over) do
      row[#row + 1] = tail_of(study_digest.value(point.params[name]))
    end
    for _, figure in ipairs(columns) do
      local shown = figure.unit == "share" and format.share or format.number
      row[#row + 1] = figures.unsound(point.summary, figure) and "unsound"
        or shown(figures.ranked(point.summary, figure))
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
  local lines, count, shown = {}, 0, { [""] = true }
  for i, point in ipairs(study.points) do
    local why = point.why or point.pass == nil and "is INVALID. " .. (point.summary.verdict.reasons[1] or "")
    count = count + (why and 1 or 0)
    local run = point.side and ("%s %d"):format(point.side:upper(), point.pair) or "Run " .. i
    lines[#lines + 1] = why and count <= MAX_FAILURES and said(run, why) or nil
    local log = point.summary.server_failure and point.summary.server_failure.log
    if log and count <= MAX_FAILURES and not shown[table.concat(log)] then
      lines[#lines + 1], shown[table.concat(log)] = findings.log(log), true
    end
  end
  lines[#lines + 1] = count > MAX_FAILURES and said("", ("and %d more"):format(count - MAX_FAILURES)) or nil
  return table.concat(lines, "\n")
end

---A row's title carries the unit of a time, and a rate's name tells its own, so that cells stay short.
---@param row { figure: string, unit: string }
---@return string title
---@return fun(value: number?): string
local function row_style(row)
  local timed = row.unit == "ms" or row.unit == "s"
  return timed and ("%s (%s)"):format(row.figure, row.unit) or row.figure,
    row.unit == "share" and format.share or format.number
end

---@param study table
---@return string
local function spread(study)
  local blocks, rows, label = {}, {}, nil
  for _, row in ipairs(study.spread or {}) do
    if study_digest.label(row.params, study.over) ~= label then
      label = study_digest.label(row.params, study.over)
      rows = { { layout.fit(label, MAX_VALUE_WIDTH), "mean", "95% interval", "min", "max", "runs" } }
      blocks[#blocks + 1] = rows
    end
    local title, shown = row_style(row)
    local interval = row.low and ("%s to %s"):format(shown(row.low), shown(row.high)) or "-"
    table.insert(
      rows,
      { title, shown(row.mean), interval, shown(row.min), shown(row.max), tostring(row.runs) }
    )
  end
  return table.concat(lists.map(blocks, layout.table), "\n\n")
end

---@param study table
---@return string
local function differences(study)
  local rows, notes = { { "", "A", "B", "change", "95% interval", "verdict" } }, {}
  for i, row in ipairs(study.differences or {}) do
    local title, shown = row_style(row)
    local interval = row.low and ("%s to %s"):format(format.change(row.low), format.change(row.high)) or "-"
    rows[i + 1] = { title, shown(row.a), shown(row.b), format.change(row.change), interval, row.verdict }
    notes[#notes + 1] = row.note and layout.paragraph("  ", ("%s: %s"):format(row.figure, row.note))
  end
  if #rows == 1 then return "" end
  notes[#notes + 1] = layout.paragraph("", ("Method: %s."):format(METHODS[study.method]))
  return layout.table(rows, { true, [6] = true }) .. "\n" .. table.concat(notes, "\n")
end

---@param study table
---@return string
local function judgement(study)
  local lines = {}
  for i, warning in ipairs(study.warnings) do
    lines[i] = said("Warning", warning)
  end
  for i, sentence in ipairs(study.why or {}) do
    lines[#lines + 1] = i <= MAX_REASONS and said("Why", sentence) or nil
  end
  local noise = study_digest.noise(study)
  lines[#lines + 1] = noise and said("Noise", noise)
  lines[#lines + 1] = study.incomplete_reason and said("PARTIAL", study.incomplete_reason)
  return table.concat(lines, "\n")
end

---@param study table
---@return string
function M.summary(study)
  return layout.page({
    heading(study),
    -- A plan's runs are many, and are left to its page.
    study.plans and findings.plans(study) or runs(study),
    study.plans and "" or failures(study),
    spread(study),
    differences(study),
    findings.changes(study),
    findings.shifts(study),
    judgement(study),
    findings.assumptions(study),
    layout.paragraph("", study.conclusion),
  })
end

return M
