-- --plot-timeline: a row for each request, with its wait for the first token and its gaps coloured by size.
local document = require("benchlua.report.page.document")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local M = {}

-- Beyond these a browser draws slowly, and shows nothing more.
local MAX_ROWS, MAX_BARS = 2000, 100000
local PLOT_PIXELS = 300

---@param outcome VllmOutcome
---@param limits_ms number[]
---@param draw fun(kind: string|integer, from_s: number, to_s: number) gaps have the kinds 1 to 3
local function draw_request(outcome, limits_ms, draw)
  if not outcome.ok then return draw("failed", outcome.start_s, outcome.end_s) end
  local at_s = outcome.start_s + (outcome.ttft_s or outcome.latency_s)
  draw("first", outcome.start_s, at_s)
  local from_s, kind = at_s, nil
  for _, gap_ms in ipairs(outcome.itl_ms) do
    local next_kind = gap_ms < limits_ms[1] and 1 or gap_ms < limits_ms[2] and 2 or 3
    if kind and kind ~= next_kind then
      draw(kind, from_s, at_s)
      from_s = at_s
    end
    kind, at_s = next_kind, at_s + gap_ms / 1000
  end
  if kind then draw(kind, from_s, at_s) end
end

---@param main VllmOutcome[]
---@param limits_ms number[]
---@return report.Chart
local function chart_of(main, limits_ms)
  local width = math.min(math.max(PLOT_PIXELS / (math.min(#main, MAX_ROWS) + 1) * 0.7, 0.6), 14)
  local function bars(label, colour)
    return { label = label, colour = colour, style = "bars", width = width, points = {} }
  end
  local series = {
    bars(("ITL under %g ms"):format(limits_ms[1]), "green"),
    bars(("ITL %g to %g ms"):format(limits_ms[1], limits_ms[2]), "orange"),
    bars(("ITL from %g ms"):format(limits_ms[2]), "red"),
    first = bars("TTFT", "blue"),
    failed = bars("failed", "grey"),
  }
  local rows, drawn = 0, 0
  while rows < math.min(#main, MAX_ROWS) and drawn < MAX_BARS do
    local outcome, row = main[rows + 1], rows
    local name = ("request %d: %d in, %d out"):format(row, outcome.input_tokens, outcome.output_tokens)
    draw_request(outcome, limits_ms, function(kind, from_s, to_s)
      local points = series[kind].points
      table.move({ { from_s, row, name }, { to_s, row, name }, { to_s, false } }, 1, 3, #points + 1, points)
      drawn = drawn + 1
    end)
    rows = rows + 1
  end
  return {
    title = "Requests, in order of arrival",
    note = rows < #main and ("The first %s of %s."):format(text.thousands(rows), text.thousands(#main))
      or nil,
    wide = true,
    tall = true,
    x = { unit = "time", min = 0 },
    y = { title = "request", min = -1, max = rows },
    series = { series.first, series[1], series[2], series[3], series.failed },
  }
end

---@param main VllmOutcome[]
---@param limits_ms number[] two, ascending
---@param about { name: string, mock: boolean? }
---@return string html
function M.html(main, limits_ms, about)
  local page = document.new()
  page:section("Timeline", { page:chart(chart_of(main, limits_ms)) })
  local facts = { { "requests", text.thousands(#main) } }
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
