-- What a study's summary says, as plain tables that both the page and the Markdown export lay out.
local digest = require("benchlua.report.digest")
local digest_tables = require("benchlua.report.digest_tables")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local VERDICT_TONES = { regression = "bad", improvement = "good", different = "warn", unclear = "warn" }

local study_digest = {}

---@param study table
---@return string? sentence on the runs that the client disturbed
function study_digest.noise(study)
  local invalid, counted = 0, 0
  for _, point in ipairs(study.points) do
    if not point.summary.verdict.valid then
      invalid = invalid + 1
      counted = counted + ((point.pass ~= nil or point.side and point.summary.bounds) and 1 or 0)
    end
  end
  if invalid == 0 then return nil end
  local sentence = ("%d of %d runs are INVALID: the client distorted them."):format(invalid, #study.points)
  if counted == 0 then return sentence end
  return ("%s The findings use %d of those, as far as they hold within the bounds of the timing errors."):format(
    sentence,
    counted
  )
end

---@param study table
---@return table[] of two sides, of many results against the first, or at a trend's shifts
function study_digest.all_differences(study)
  local rows = { unpack(study.differences or study.shifts or {}) }
  for _, entry in ipairs(study.comparisons or {}) do
    for _, difference in ipairs(entry.differences) do
      rows[#rows + 1] = tables.merge(difference, { result = entry.label })
    end
  end
  return rows
end

---@param study table
---@return { tone: report.Tone, title: string, reasons: string[] }
function study_digest.status(study)
  local tone, reasons = "good", {}
  local spoiled, failed = #lists.where(study.points, "pass", nil), #lists.where(study.points, "pass", false)
  if not study.complete then
    local why = study.incomplete_reason or "the study ended early"
    reasons[1] = ("Partial, with the finished runs alone: %s"):format(why)
  end
  lists.append(reasons, study.why, { study_digest.noise(study) })
  if study.method == "bootstrap" then
    reasons[#reasons + 1] = "Weaker evidence: with one run a side, the intervals miss run-to-run variation."
  end
  local bad = study.best and study.best.value == nil or study.plans and not (study.plans[1] or {}).capacity
  for _, difference in ipairs(study_digest.all_differences(study)) do
    bad = bad or difference.verdict == "regression" or difference.code == "needed"
    spoiled = spoiled + (difference.code and 1 or 0)
  end
  if bad then
    tone = "bad"
  elseif spoiled > 0 or not study.complete then
    tone = "warn"
  elseif study.comparisons or failed > 0 and not (study.best or study.plans) then
    tone = "plain"
  end
  local title = (study.conclusion or study.kind):gsub("^%l+%f[ ]", function(word)
    return word:sub(1, 1):upper() .. word:sub(2)
  end)
  return { tone = tone, title = title, reasons = reasons }
end

---@param value any
---@return string
function study_digest.value(value)
  return type(value) == "number" and ("%.6g"):format(value) or value == nil and "-" or tostring(value)
end

---@param params table<string, any>
---@param names string[]
---@return string such as "rate=4, context=1024"
function study_digest.label(params, names)
  local parts = {}
  for _, name in ipairs(names) do
    parts[#parts + 1] = params[name] ~= nil and name .. "=" .. study_digest.value(params[name]) or nil
  end
  return table.concat(parts, ", ")
end

---@param point table
---@return string such as " x4" for a run that was made four times as long
function study_digest.length(point)
  return point.length and (" x%g"):format(point.length) or ""
end

---@param point table
---@return report.Cell
function study_digest.result(point)
  local summary = point.summary
  if summary.made_by then return { "summary", tone = "plain" } end
  if summary.server_failure then return { "server failed", tone = "bad" } end
  if point.pass == nil and not summary.verdict.valid then return { "INVALID", tone = "bad" } end
  if summary.overloaded then return { "overloaded", tone = "warn" } end
  if point.pass == false then return { "FAIL", tone = "bad" } end
  if not summary.complete then return { "partial", tone = "warn" } end
  if not summary.verdict.valid then return { "pass, noisy", tone = "warn" } end
  return { #(summary.thresholds or {}) > 0 and "pass" or "valid", tone = "good" }
end

---A search goes by the rate that was served, which leaves out the time in which a run fills and drains.
---@param study table
---@return string[] names of the figures in its table of runs
function study_digest.columns(study)
  local summaries = lists.pluck(study.points, "summary")
  local served = (study.best or study.plans) and lists.pluck(lists.pluck(summaries, "load"), "served")[1]
  local names = digest_tables.columns(summaries)
  for i, name in ipairs(names) do
    if served and name == "requests_per_s" then names[i] = "load.served_per_s" end
  end
  if summaries[1] and summaries[1].gpus then
    table.insert(names, 1, "output_tokens_per_s_per_gpu")
    table.insert(names, 2, "user_tokens_per_s.p50")
  end
  return names
end

---@param study table
---@return report.Table
function study_digest.points(study)
  local head, rows, names = { { "Run", align = "left" } }, {}, study_digest.columns(study)
  for _, name in ipairs(study.over or {}) do
    head[#head + 1] = { name }
  end
  lists.append(head, lists.map(names, digest.term), { { "Result" } })
  for i, point in ipairs(study.points) do
    local title = point.side and ("%s %s"):format(point.side:upper(), point.pair or "") or tostring(i)
    local row = {
      {
        title .. study_digest.length(point) .. (point.confirms and " (confirms)" or ""),
        link = point.dir and point.dir .. "/report.html",
      },
    }
    for _, name in ipairs(study.over or {}) do
      row[#row + 1] = { study_digest.value((point.params or {})[name]) }
    end
    for _, name in ipairs(names) do
      row[#row + 1] = digest.cell(point.summary, name, true)
      row[#row].figure = ("%s|%d"):format(name, i)
    end
    row[#row + 1] = study_digest.result(point)
    rows[i] = row
  end
  return { head = head, rows = rows }
end

---The URLs of all the runs, where a study varies them.
---@param study table
---@return string?
function study_digest.urls(study)
  local urls = lists.unique(lists.pluck(lists.pluck(study.points, "params"), "url"))
  return urls[1] and table.concat(lists.map(urls, tostring), ", ")
end

---Why each run that did not pass did not.
---@param study table
---@return report.Table
function study_digest.failures(study)
  local rows = {}
  for i, point in ipairs(study.points) do
    if point.pass == false and point.why then
      rows[#rows + 1] =
        { { tostring(i) }, { study_digest.label(point.params or {}, study.over or {}) }, { point.why } }
    end
  end
  local head =
    { { "Run", align = "left" }, { "", align = "prose" }, { "Why it did not pass", align = "prose" } }
  return { head = head, rows = rows }
end

---@param study table
---@return report.Table
function study_digest.spread(study)
  local rows = {}
  for i, entry in ipairs(study.spread or {}) do
    local function range(low, high)
      local ends = { format.figure(low, entry.unit), format.figure(high, entry.unit) }
      return { low and high and table.concat(ends, " to ") or "-" }
    end
    rows[i] = {
      digest.term(entry.figure),
      { study_digest.label(entry.params or {}, study.over or {}) },
      { format.figure(entry.mean, entry.unit) },
      range(entry.low, entry.high),
      range(entry.min, entry.max),
      { text.thousands(entry.runs) },
    }
  end
  local head = {
    { "", align = "left" },
    { "", align = "prose" },
    { "Mean" },
    { "95% interval" },
    { "Range" },
    { "Runs" },
  }
  return { head = head, rows = rows }
end

---@param difference table
---@return report.Tone
function study_digest.tone(difference)
  return VERDICT_TONES[difference.verdict] or "plain"
end

---@param study table
---@return report.Table
function study_digest.differences(study)
  local rows = {}
  for i, difference in ipairs(study.differences or {}) do
    local bounded = difference.low and difference.high
    rows[i] = {
      digest.term(difference.figure),
      { difference.note or "" },
      { format.figure(difference.a, difference.unit) },
      { format.figure(difference.b, difference.unit) },
      { format.change(difference.change), figure = "change|" .. difference.figure },
      { bounded and format.change(difference.low) .. " to " .. format.change(difference.high) or "-" },
      { difference.verdict, tone = study_digest.tone(difference) },
    }
  end
  local head = { { "", align = "left" }, { "", align = "prose" }, { "A" }, { "B" }, { "B against A" } }
  head[6], head[7] = { "95% interval" }, { "Verdict" }
  return { head = head, rows = rows }
end

return study_digest
