-- A run's summary as plain tables, which both the page and the Markdown export lay out.
local causes = require("benchlua.metrics.causes")
local digest = require("benchlua.report.digest")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local quantities = require("benchlua.metrics.quantities")
local text = require("benchlua.util.text")

---@class report.Table
---@field head report.Cell[]
---@field rows report.Cell[][]

local STATISTICS = { "mean", "min", "p50", "p90", "p95", "p99", "max" }
local MAX_TAG_ROWS = 50
local HIDDEN_AT_ZERO = { cache_hit_rate = true, output_tokens_per_s = true }

local M = {}

---@param summary table
---@return report.Table
function M.thresholds(summary)
  local rows = {}
  for i, threshold in ipairs(summary.thresholds or {}) do
    rows[i] = {
      { threshold.pass and "pass" or "FAIL", tone = threshold.pass and "good" or "bad" },
      { threshold.text, code = true },
      { threshold.note or "" },
      { format.figure(threshold.value, threshold.unit) },
      { format.figure(threshold.limit, threshold.unit) },
    }
  end
  local head = { { "Result", align = "left" }, { "Threshold", align = "prose" }, { "", align = "prose" } }
  head[4], head[5] = { "Measured" }, { "Limit" }
  return { head = head, rows = rows }
end

---One row for each distribution that has samples.
---@param summary table
---@param names string[] such as "ttft" or "custom.steps"
---@return report.Table
function M.distributions(summary, names)
  local head, rows = { { "", align = "prose" } }, {}
  for i, statistic in ipairs(STATISTICS) do
    head[i + 1] = { statistic }
  end
  head[#head + 1] = { "samples" }
  for _, name in ipairs(names) do
    local count = figures.parse(name .. ".count") and figures.value(summary, name .. ".count")
    if count and count > 0 then
      local row = { digest.term(name) }
      for i, statistic in ipairs(STATISTICS) do
        row[i + 1] = digest.cell(summary, name .. "." .. statistic, true)
      end
      row[#row + 1] = { text.thousands(count) }
      rows[#rows + 1] = row
    end
  end
  return { head = head, rows = rows }
end

---The figures that tables of many groups or runs show, of those that any of them has.
---@param groups table[]
---@return string[]
function M.columns(groups)
  local due = ""
  for _, group in ipairs(groups) do
    due = group.load and digest.waited(group) and "_due" or due
  end
  local first = digest.first_wait(groups, due)
  -- stylua: ignore
  local candidates = {
    "requests_per_s", "output_tokens_per_s", first .. ".p50", first .. ".p99", "tpot.p50", "rtf.p50", "underrun.p99",
    "itl.p99", "e2el" .. due .. ".p99", "goodput_per_s", "slo_attainment", "cache_hit_rate", "cost_per_m_output", "error_rate",
  }
  for i, quantity in ipairs(quantities.LIST) do
    table.insert(candidates, 2 + i, quantity.rate)
  end
  return lists.map(candidates, function(name)
    for _, group in ipairs(groups) do
      local value = figures.value(group, name)
      if value and (value > 0 or not HIDDEN_AT_ZERO[name]) then return name end
    end
  end)
end

---A tag's values in the order that a reader expects: stages as they ran, numbers by size.
---@param summary table
---@param key string
---@return string[]
function M.tag_values(summary, key)
  local values, place = text.sorted_keys(summary.by_tag[key]), {}
  for i, value in ipairs(values) do
    local number = tonumber(value)
    place[value] = number and number == number and math.min(number, 1e14) or 1e15 + i
  end
  for _, stage in ipairs(key == "stage" and summary.load and summary.load.stages or {}) do
    place[stage.name or ""] = stage.start_s
  end
  table.sort(values, function(a, b)
    return place[a] < place[b] or place[a] == place[b] and a < b
  end)
  return values
end

---@param summary table
---@param key string
---@return report.Table
---@return integer left_out values beyond the table's length
function M.by_tag(summary, key)
  local values, groups, sent = M.tag_values(summary, key), {}, 0
  for i = 1, math.min(#values, MAX_TAG_ROWS) do
    groups[i] = summary.by_tag[key][values[i]]
    sent = sent + groups[i].requests.sent + groups[i].requests.unsent
  end
  if sent == 0 then return { head = {}, rows = {} }, 0 end -- a tag of scraped or recorded values alone
  local names, rows = M.columns(groups), {}
  local head = lists.append({ { key, align = "prose" }, { "Sent" } }, lists.map(names, digest.term))
  for i, group in ipairs(groups) do
    rows[i] = { { values[i] }, { text.thousands(group.requests.sent) } }
    for _, name in ipairs(names) do
      local cell = digest.cell(group, name, true)
      cell.figure = ("%s|%s|%s"):format(name, key, values[i])
      table.insert(rows[i], cell)
    end
  end
  return { head = head, rows = rows }, #values - #groups
end

---@param summary table
---@return report.Table
function M.errors(summary)
  local rows = {}
  for _, cause in ipairs(summary.error_causes or {}) do
    local kind, message = causes.words(cause)
    rows[#rows + 1] = { { kind }, { message, code = true }, { text.thousands(cause.count) } }
  end
  for _, failure in ipairs(summary.session_failures or {}) do
    rows[#rows + 1] =
      { { "session" }, { failure.message or "", code = true }, { text.thousands(failure.count) } }
  end
  return { head = { { "Kind", align = "left" }, { "Cause", align = "prose" }, { "Count" } }, rows = rows }
end

---@param summary table
---@return report.Table
function M.baseline(summary)
  local rows = {}
  for i, entry in ipairs(summary.baseline and summary.baseline.figures or {}) do
    rows[i] = {
      digest.term(entry.figure),
      { format.figure(entry.baseline, entry.unit) },
      { format.figure(entry.value, entry.unit) },
      { format.change(entry.change) },
    }
  end
  return { head = { { "", align = "prose" }, { "Baseline" }, { "This run" }, { "Change" } }, rows = rows }
end

return M
