-- The tables of a run's console summary. Each returns "" when it has nothing to show.
local digest = require("benchlua.report.digest")
local digest_tables = require("benchlua.report.digest_tables")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local M = {}

local MAX_TAG_ROWS = 12
local MAX_VALUE_ROWS = 20
-- Below this, the odd pair of tokens in a frame does not change what ITL means.
local CHUNKED_ABOVE = 1.1

---@param samples Distribution?
---@param stat string
---@return string with a question mark if unsound, a star if thin, else a space, so that digits line up
local function cell(samples, stat)
  local mark = lists.contains(samples and samples.thin, stat) and "*" or " "
  return format.number(samples and samples[stat]) .. (samples and samples.unsound and "?" or mark)
end

---@param title string
---@return string[]
local function distribution_heading(title)
  return { title, "mean ", "p50 ", "p90 ", "p95 ", "p99 ", "max " }
end

---@param label string
---@param samples Distribution
---@return string[]
local function distribution_row(label, samples)
  local row = { label }
  for i, stat in ipairs({ "mean", "p50", "p90", "p95", "p99", "max" }) do
    row[i + 1] = cell(samples, stat)
  end
  return row
end

---Figures that would only repeat another row are left to summary.json.
---@param summary table
---@return table<string, boolean>
local function hidden_latencies(summary)
  local metrics = summary.metrics
  local first = metrics.ttft_ms or metrics.e2el_ms
  local waited = summary.load.scheduled and first and metrics.wait_ms.max > math.max(1, 0.05 * first.p50)
  return {
    ttfa = metrics.ttfa_ms and metrics.ttft_ms and metrics.ttfa_ms.sum == metrics.ttft_ms.sum,
    connect = metrics.connect_ms and metrics.connect_ms.max < 1,
    upload = not (metrics.upload_ms and first and metrics.upload_ms.p99 > math.max(1, 0.05 * first.p50)),
    underrun_total = metrics.underrun_ms and metrics.underrun_total_ms.sum == metrics.underrun_ms.sum,
    wait = not waited,
    ttft_due = not waited,
    e2el_due = not waited,
  }
end

---@param summary table
---@return string
function M.latencies(summary)
  local rows, notes = { distribution_heading("Latency (ms)") }, {}
  local hidden, per_chunk = hidden_latencies(summary), summary.tokens.per_chunk or 1
  local thin, inexact, unsound = false, false, false
  for _, entry in ipairs(figures.DISTRIBUTIONS) do
    local samples = summary.metrics[entry.key]
    if samples and entry.unit == "ms" and not entry.quantity and not hidden[entry.name] then
      local chunked = entry.name == "itl" and per_chunk > CHUNKED_ABOVE
      rows[#rows + 1] = distribution_row(chunked and "itl (per chunk)" or entry.name, samples)
      thin, inexact = thin or #samples.thin > 0, inexact or not samples.exact
      unsound = unsound or samples.unsound ~= nil
      if chunked then
        notes[#notes + 1] = ("A chunk holds %s tokens; tpot is the time per token."):format(
          format.number(per_chunk)
        )
      end
    end
  end
  if #rows == 1 then return "" end
  if thin then
    table.insert(notes, 1, "* few samples: under 10 lie above this percentile, so it may not repeat.")
  end
  if unsound then table.insert(notes, 1, "? unsound: not the server's true figure; see the warning.") end
  if not hidden.wait then
    notes[#notes + 1] = "wait is the time queued in the client; ttft_due and e2el_due include it."
  end
  if inexact then notes[#notes + 1] = "Percentiles of the largest sets are within 0.1%." end
  table.insert(notes, 1, layout.table(rows))
  return table.concat(notes, "\n")
end

---@param rows string[][] the heading first
---@param total integer rows that there would be with room for all
---@return string
local function cut_table(rows, total)
  local left_out = total - (#rows - 1)
  return layout.table(rows) .. (left_out > 0 and ("\n... and %d more in summary.json"):format(left_out) or "")
end

---@param title string
---@param named table<string, Distribution>?
---@return string
function M.values(title, named)
  local names, rows = text.sorted_keys(named or {}), { distribution_heading(title) }
  for i, name in ipairs(lists.first(names, MAX_VALUE_ROWS)) do
    rows[i + 1] = distribution_row(layout.fit(name, 24), (named or {})[name])
  end
  return #names > 0 and cut_table(rows, #names) or ""
end

---@param summary table
---@return string
function M.quantities(summary)
  local named = { rtf = summary.metrics.rtf }
  for name in pairs(summary.quantities or {}) do
    named[name] = summary.metrics[name]
  end
  return M.values("Per request", named)
end

---Stages in order of time, numbers by size, anything else with the busiest first.
---@param summary table
---@param key string
---@return string[]
local function ordered_values(summary, key)
  local groups, values, rank = summary.by_tag[key], {}, {}
  for value, group in pairs(groups) do
    if group.requests.sent + group.requests.unsent > 0 then
      values[#values + 1], rank[value] =
        value, tonumber(value:match("^%-?[%d.]+$") or value:match("^(%d+)%-%d+k?$")) or -group.requests.sent
    end
  end
  for _, stage in ipairs(key == "stage" and summary.load.stages or {}) do
    if stage.name then rank[stage.name] = stage.start_s end
  end
  table.sort(values, function(a, b)
    if rank[a] ~= rank[b] then return rank[a] < rank[b] end
    return a < b
  end)
  return values
end

---@param summary table
---@param key string
---@return string
local function tag_table(summary, key)
  local values, has_slo = ordered_values(summary, key), summary.slo_attainment ~= nil
  if #values == 0 then return "" end
  local has_cached, has_cancelled = (summary.tokens.cached or 0) > 0, summary.requests.cancelled > 0
  local quantity = summary.tokens.output == 0 and text.sorted_keys(summary.quantities or {})[1]
  local first = digest.first_wait({ summary }, "")
  local pace = not quantity and "tpot_ms" or summary.metrics.rtf and "rtf" or "itl_ms"
  local rows = {
    {
      layout.fit("By " .. key, 14),
      "ok",
      "failed",
      layout.fit(quantity or "tok", 10) .. "/s",
      first:match("^%l+") .. " p50 ",
      "p99 ",
      pace:gsub("_ms", "") .. " p50 ",
    },
  }
  local has_gaps = summary.metrics.itl_ms ~= nil
  local function add_optional(row, cancelled, itl, e2el, cached, goodput, in_slo)
    if has_cancelled then table.insert(row, 4, cancelled) end
    row[#row + 1] = has_gaps and itl or nil
    -- There is no room for everything, and a stream's length follows from its other figures.
    row[#row + 1] = not (has_gaps and (has_slo or has_cached)) and e2el or nil
    row[#row + 1] = has_cached and cached or nil
    row[#row + 1] = has_slo and goodput or nil
    row[#row + 1] = has_slo and in_slo or nil
  end
  add_optional(rows[1], "cancel", "itl p99 ", "e2el p50 ", "cached", "good/s", "in slo")
  for i = 1, math.min(#values, MAX_TAG_ROWS) do
    local group = summary.by_tag[key][values[i]]
    local metrics = group.metrics
    rows[i + 1] = {
      -- Replicas often differ only at the end of their address.
      key == "replica" and layout.fit((values[i]:gsub("^%a+://", "")), 48) or layout.fit(values[i], 14),
      format.count(group.requests.ok),
      format.count(group.requests.failed + group.requests.unsent),
      format.number(group.throughput[(quantity or "output_tokens") .. "_per_s"]),
      cell(metrics[first .. "_ms"], "p50"),
      cell(metrics[first .. "_ms"], "p99"),
      cell(metrics[pace], "p50"),
    }
    local cached, in_slo = format.share(group.cache_hit_rate), format.share(group.slo_attainment)
    local itl, e2el = cell(metrics.itl_ms, "p99"), cell(metrics.e2el_ms, "p50")
    local cancelled, goodput =
      format.count(group.requests.cancelled), format.number(group.throughput.goodput_per_s)
    add_optional(rows[i + 1], cancelled, itl, e2el, cached, goodput, in_slo)
  end
  return cut_table(rows, #values)
end

---@param summary table
---@return string
function M.by_tag(summary)
  local tables = {}
  for i, key in ipairs(text.sorted_keys(summary.by_tag)) do
    tables[i] = tag_table(summary, key)
  end
  return layout.page(tables):sub(1, -2)
end

---@param summary table
---@return string
function M.baseline(summary)
  if not summary.baseline then return "" end
  local rows = { { "Against baseline", "baseline", "this run", "change" } }
  for i, cells in ipairs(digest_tables.baseline(summary).rows) do
    rows[i + 1] = { cells[1].term, cells[2][1], cells[3][1], cells[4][1] }
  end
  return layout.table(rows)
end

---@param result ThresholdResult
---@return string
local function threshold_line(result)
  local outcome = result.value and format.figure(result.value, result.unit) or "no value"
  if result.baseline then
    outcome = ("%s, limit %s"):format(outcome, format.figure(result.limit, result.unit))
  end
  local body = ("%s: %s%s"):format(result.text, outcome, result.note and (" (%s)"):format(result.note) or "")
  return layout.paragraph(result.pass and "  pass  " or "  FAIL  ", body)
end

---@param results ThresholdResult[]
---@return string
function M.thresholds(results)
  if #results == 0 then return "" end
  local passed = #lists.pluck(results, "pass")
  return ("Thresholds: %d of %d passed\n%s"):format(passed, #results, layout.lines(results, threshold_line))
end

return M
