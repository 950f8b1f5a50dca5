-- --plot-timeline: a row for each request, with its wait for the first token and its gaps coloured by size.
local document = require("benchlua.report.page.document")
local system = require("benchlua.native.system")
local tally = require("benchlua.vllm.output.tally")
local text = require("benchlua.util.text")

local M = {}

-- Beyond this many a browser draws slowly, and shows nothing more.
local MAX_BARS = 100000
local PLOT_PIXELS = 300

---@param columns table<string, any[]>
---@param i integer
---@param limits_ms number[]
---@param draw fun(kind: string|integer, from_s: number, to_s: number) gaps have the kinds 1 to 3
local function draw_request(columns, i, limits_ms, draw)
  local start_s = columns.start_times[i]
  if columns.errors[i] ~= "" then return draw("failed", start_s, columns.end_times[i]) end
  local at_s = start_s + (columns.ttfts[i] > 0 and columns.ttfts[i] or columns.latencies[i])
  draw("first", start_s, at_s)
  local from_s, kind = at_s, nil
  for _, gap_s in ipairs(columns.itls[i]) do
    local gap_ms = gap_s * 1000
    local next_kind = gap_ms < limits_ms[1] and 1 or gap_ms < limits_ms[2] and 2 or 3
    if kind and kind ~= next_kind then
      draw(kind, from_s, at_s)
      from_s = at_s
    end
    kind, at_s = next_kind, at_s + gap_s
  end
  if kind then draw(kind, from_s, at_s) end
end

---@param run VllmRun
---@param limits_ms number[]
---@return report.Chart
local function chart_of(run, limits_ms)
  local columns, count = run.tally.columns, run.figures.requests.ok + run.failed
  local most_rows = math.min(count, tally.TIMELINE_ROWS)
  local width = math.min(math.max(PLOT_PIXELS / (most_rows + 1) * 0.7, 0.6), 14)
  local function bars(label, colour)
    return { label = label, colour = colour, style = "spans", width = width, points = {} }
  end
  local series = {
    bars(("ITL under %g ms"):format(limits_ms[1]), "green"),
    bars(("ITL %g to %g ms"):format(limits_ms[1], limits_ms[2]), "orange"),
    bars(("ITL from %g ms"):format(limits_ms[2]), "red"),
    first = bars("TTFT", "blue"),
    failed = bars("failed", "grey"),
  }
  local rows, drawn = 0, 0
  while rows < most_rows and drawn < MAX_BARS do
    local row = rows
    local name = ("request %d: %d in, %d out"):format(
      row,
      columns.input_lens[row + 1],
      columns.output_lens[row + 1]
    )
    draw_request(columns, row + 1, limits_ms, function(kind, from_s, to_s)
      table.insert(series[kind].points, { run.first_gap_s + from_s, row, run.first_gap_s + to_s, name })
      drawn = drawn + 1
    end)
    rows = rows + 1
  end
  return {
    title = "Requests, in order of arrival",
    note = rows < count and ("The first %s of %s."):format(text.thousands(rows), text.thousands(count))
      or nil,
    wide = true,
    tall = true,
    x = { unit = "time", min = 0 },
    y = { title = "request", min = -1, max = rows },
    series = { series.first, series[1], series[2], series[3], series.failed },
  }
end

---@param run VllmRun
---@param limits_ms number[] two, ascending
---@param about { name: string, mock: boolean? }
---@return string html
function M.html(run, limits_ms, about)
  local page = document.new()
  page:section("Timeline", { page:chart(chart_of(run, limits_ms)) })
  local facts = { { "requests", text.thousands(run.figures.requests.ok + run.failed) } }
  return page:render({
    kind = "bench serve",
    name = about.name,
    mock = about.mock,
    facts = facts,
    top = false,
    origin = "As in vLLM, a request starts before its connection is made.",
    version = system.version,
  })
end

return M
