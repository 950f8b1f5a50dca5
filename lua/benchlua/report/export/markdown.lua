-- A summary short enough for a pull request, in GitHub's Markdown.
local digest = require("benchlua.report.digest")
local digest_tables = require("benchlua.report.digest_tables")
local lists = require("benchlua.util.lists")
local many_digest = require("benchlua.report.many_digest")
local plan_digest = require("benchlua.report.plan_digest")
local secrets = require("benchlua.util.secrets")
local stopwatches = require("benchlua.record.stopwatches")
local study_digest = require("benchlua.report.study_digest")
local text = require("benchlua.util.text")
local why = require("benchlua.report.why")

local MARKS = { good = "✅ ", bad = "❌ ", warn = "⚠️ ", plain = "" }
local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }
local WORD_JOINER = "\226\129\160"
local LATENCIES = { "ttft", "tpot", "itl", "e2el", "rtf", "underrun", "session_time" }
local WAITS = { "wait", "ttft_due", "e2el_due" }

---An invisible joiner keeps a forge from making a mention, an issue reference or a link of the text.
---@param value any
---@return string
local function plain(value)
  local words =
    text.printable(secrets.redact(tostring(value))):gsub("[<>&]", ENTITIES):gsub("[\\`*_%[%]|~$]", "\\%0")
  return (
    words
      :gsub("[@#]", "%0" .. WORD_JOINER)
      :gsub("://", ":" .. WORD_JOINER .. "//")
      :gsub("www%.", "www" .. WORD_JOINER .. ".")
  )
end

---@param value string
---@return string
local function code(value)
  local words = text.printable(secrets.redact(value))
  return (words == "" or words:find("[`|\\]") or words:find("<[%a/!]")) and plain(value)
    or "`" .. words .. "`"
end

---@param cell report.Cell
---@return string
local function cell_text(cell)
  if cell.code then return code(cell[1]) end
  local mark = cell.unsound and "‡" or cell.thin and "†" or ""
  return (cell.tone and MARKS[cell.tone] or "") .. plain(cell[1]) .. mark
end

---@param source report.Table
---@return string? table nil without rows
local function grid(source)
  if #source.rows == 0 then return nil end
  local function row(cells, render)
    return "| " .. table.concat(lists.map(cells, render), " | ") .. " |"
  end
  local function rule(cell)
    return cell.align and ":--" or "--:"
  end
  local lines = { row(source.head, cell_text), row(source.head, rule) }
  for i, cells in ipairs(source.rows) do
    lines[i + 2] = row(cells, cell_text)
  end
  return table.concat(lines, "\n")
end

---@param items string[]
---@param label string
---@return string?
local function bullets(items, label)
  local lines = {}
  for i, item in ipairs(items) do
    lines[i] = "- " .. label .. plain(item)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param kind string
---@param summary table a run's or a study's
---@param status { tone: report.Tone, title: string, reasons: string[] }
---@param blocks string[]
---@return string
local function assemble(kind, summary, status, blocks)
  local parts = {
    ("### benchlua %s: %s%s"):format(
      plain(kind),
      plain(summary.name or ""),
      summary.mock and " (simulated server)" or ""
    ),
    ("%s**%s**"):format(MARKS[status.tone], plain(status.title)),
    bullets(status.reasons, ""),
  }
  local page = table.concat(lists.append(parts, blocks), "\n\n") .. "\n"
  return page
    .. (page:find("†", 1, true) and "\n† Few samples: under 10 lie above this percentile.\n" or "")
    .. (
      page:find("‡", 1, true)
        and "\n‡ Unsound: not the server's true figure. The run's warnings say why.\n"
      or ""
    )
end

---@param facts string[][]
---@return string
local function facts_line(facts)
  local parts = {}
  for i, fact in ipairs(facts) do
    parts[i] = plain(fact[1]) .. " " .. code(fact[2])
  end
  return table.concat(parts, " · ")
end

local markdown = {}

---@param summary table
---@param run table
---@return string
function markdown.run(summary, run)
  local headline = { head = {}, rows = { {} } }
  for i, entry in ipairs(digest.headline(summary)) do
    headline.head[i], headline.rows[1][i] =
      { digest.title(entry.name) }, digest.cell(summary, entry.name, true)
  end
  local facts = digest.facts(summary, run)
  table.insert(facts, { "Requests", digest.request_counts(summary.requests) })
  local latencies = lists.append({}, stopwatches.NAMES, LATENCIES, digest.waited(summary) and WAITS)
  lists.append(latencies, text.sorted_keys(summary.quantities or {}))
  local blocks, causes = { facts_line(facts) }, why.slo_misses(summary)
  for _, entry in ipairs(summary.why or {}) do
    causes[#causes + 1] = ("%s %s %s"):format(why.heading(entry), entry.evidence, entry.advice)
  end
  blocks[#blocks + 1] = grid(digest_tables.thresholds(summary))
  blocks[#blocks + 1] = bullets(causes, "")
  blocks[#blocks + 1] = headline.head[1] and grid(headline)
  blocks[#blocks + 1] = grid(digest_tables.baseline(summary))
  blocks[#blocks + 1] = grid(digest_tables.distributions(summary, latencies))
  for _, key in ipairs({ "workload", "stage", "target", "turn" }) do
    blocks[#blocks + 1] = summary.by_tag[key] and grid((digest_tables.by_tag(summary, key)))
  end
  blocks[#blocks + 1] = grid(digest_tables.errors(summary))
  blocks[#blocks + 1] = bullets(summary.warnings or {}, "Warning: ")
  return assemble("run", summary, digest.status(summary), blocks)
end

---@param study table
---@return string
function markdown.study(study)
  local sides = study.sides
  local blocks
  if sides then
    blocks = {
      facts_line({ { "A", sides.a.label }, { "B", sides.b.label } }),
      grid(study_digest.differences(study)),
    }
  elseif study.plans then
    blocks = lists.present(grid(plan_digest.table(study)), bullets(study.assumptions, ""))
  else
    blocks = lists.present(
      grid(many_digest.shifts(study)),
      grid(many_digest.changes(study)),
      bullets(many_digest.limits(study), ""),
      grid(study_digest.points(study)),
      grid(study_digest.failures(study)),
      grid(study_digest.spread(study))
    )
  end
  blocks[#blocks + 1] = bullets(study.warnings or {}, "Warning: ")
  return assemble(study.kind, study, study_digest.status(study), blocks)
end

return markdown
