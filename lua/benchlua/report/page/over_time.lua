-- The charts of a run that share its time axis.
local digest = require("benchlua.report.digest")
local distributions = require("benchlua.report.page.distributions")
local document = require("benchlua.report.page.document")
local heap = require("benchlua.util.heap")
local lists = require("benchlua.util.lists")
local server_figures = require("benchlua.metrics.server_figures")
local stopwatches = require("benchlua.record.stopwatches")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local TIMELINE_PIXELS = 280
local MAX_STALLS = 4000

local over_time = {}

---A stage lasts until the next one of its workload.
---@param summary table
---@param end_s number
---@return table[] marks
function over_time.marks(summary, end_s)
  local stages, marks, next_start, seen = summary.load and summary.load.stages or {}, {}, {}, {}
  for i = #stages, 1, -1 do
    local stage, workload = stages[i], stages[i].workload or "default"
    local shaded, name = stage.phase == "warmup", stage.name or "default"
    local label = name == "warmup" and "warm-up" or (name == "default" or name == "measure") and "" or name
    local mark = { from = stage.start_s, to = next_start[workload] or end_s, label = label, shaded = shaded }
    if shaded and label == "" then mark.label = "warm-up" end
    local key = ("%s %.1f"):format(mark.label, mark.from)
    if not seen[key] and (mark.label ~= "" or mark.from > 0) then table.insert(marks, 1, mark) end
    seen[key], next_start[workload] = true, stage.start_s
  end
  return marks
end

---@param values (number|false)[]
---@param width_s number
---@return any[][]
local function points_of(values, width_s)
  local points = {}
  for i, value in ipairs(values) do
    points[i] = { (i - 0.5) * width_s, value }
  end
  return points
end

---@param values number[]
---@param least number
---@return boolean
local function reaches(values, least)
  return math.max(0, unpack(values)) >= least
end

---@param traffic report.TrafficSeries
---@param x report.Axis
---@param summary table
---@return report.Chart[]
function over_time.traffic(traffic, x, summary)
  local function line(label, colour, values, style)
    return {
      label = label,
      colour = colour,
      style = style or "line",
      points = points_of(values, traffic.width_s),
    }
  end
  local rate = { line("sent", "blue", traffic.sent), line("succeeded", "green", traffic.ok) }
  local open = { line("in flight", "blue", traffic.open) }
  if reaches(traffic.failed, 1e-9) then rate[#rate + 1] = line("failed", "red", traffic.failed) end
  if reaches(traffic.waiting, 0.5) then
    rate[#rate + 1] = line("due", "grey", traffic.due, "dashed")
    open[2] = line("due, not yet sent", "orange", traffic.waiting)
  end
  local note = ("Each point covers %s. Drag across a chart to zoom; double-click to go back."):format(
    units.duration(traffic.width_s)
  )
  local charts = {
    { title = "Requests a second", x = x, y = {}, series = rate, note = note },
    { title = "Concurrency", x = x, y = {}, series = open, note = "The mean number of requests open." },
  }
  if reaches(traffic.tokens, 1e-9) then
    local series = { line("tokens/s", "blue", traffic.tokens) }
    charts[#charts + 1] = { title = "Output tokens a second", x = x, y = {}, series = series }
  end
  for _, name in ipairs(text.sorted_keys(traffic.amounts)) do
    local series = { line(name .. "/s", "blue", traffic.amounts[name]) }
    charts[#charts + 1] = { title = name .. " a second", x = x, y = {}, series = series }
  end
  for _, name in ipairs({ "ttft", "itl", "e2el", "rtf", "underrun", unpack(stopwatches.NAMES) }) do
    local latency = traffic.latency[name]
    charts[#charts + 1] = {
      title = digest.title(name) .. (name == "itl" and " over time" or " by time of sending"),
      x = x,
      y = { unit = name ~= "rtf" and "ms" or nil },
      series = { line("p50", "blue", latency.p50), line("p99", "orange", latency.p99) },
    }
    distributions.flagged(charts[#charts], summary, name)
  end
  return charts
end

---Slices without a reading are passed over; only a long silence breaks the line.
---@param gauge report.Gauge
---@param highest? boolean each slice's highest reading, not its mean
---@return any[][]
local function gauge_points(gauge, highest)
  local points, gaps, axis = {}, {}, gauge.slices
  for i, slice in ipairs(axis.list) do
    if slice.count > 0 then
      points[#points + 1] = { (i - 0.5) * axis.width_s, highest and slice.max or slice.sum / slice.count }
      gaps[#gaps + 1] = points[#points - 1] and points[#points][1] - points[#points - 1][1]
    end
  end
  table.sort(gaps)
  local usual_s = gaps[math.ceil(#gaps / 2)]
  for i = #points, 2, -1 do
    if points[i][1] - points[i - 1][1] > 4 * usual_s then table.insert(points, i, { points[i][1], false }) end
  end
  return points
end

---One chart for each name in a group of gauges, with a line for each source.
---@param gauges report.Gauge[]
---@param group "server"|"custom"|"client"
---@param x report.Axis
---@return report.Chart[]
function over_time.gauges(gauges, group, x)
  local by_name, names, charts = {}, {}, {}
  for _, gauge in ipairs(gauges) do
    if gauge.group == group and not gauge.withdrawn then
      by_name[gauge.name] = by_name[gauge.name] or {}
      by_name[gauge.name][gauge.source or gauge.name] = gauge
    end
  end
  for _, figure in ipairs(group == "server" and server_figures.list or {}) do
    names[#names + 1] = by_name[figure.name] and figure.name
  end
  for _, name in ipairs(text.sorted_keys(by_name)) do
    names[#names + 1] = not (group == "server" and server_figures.by_name[name]) and name or nil
  end
  for i, name in ipairs(names) do
    local known, series = group == "server" and server_figures.by_name[name], {}
    for j, source in ipairs(text.sorted_keys(by_name[name])) do
      local points = gauge_points(by_name[name][source], group == "client")
      series[j] = { label = source, colour = document.colour(j), style = "line", points = points }
    end
    local y = known
      and (
        known.unit == "share" and { unit = "share", min = 0, max = 1 } or { title = known.unit, least = 1 }
      )
    charts[i] = { title = known and known.title or group .. "." .. name, x = x, y = y or {}, series = series }
  end
  return charts
end

---Gives each request the lowest row that is free when it is due.
---@param sample table[]
---@return table[] requests by due time
---@return integer[] rows
---@return integer row_count
local function pack_rows(sample)
  local requests, rows, busy, free = lists.sort_by({ unpack(sample) }, "due_s", "draw"), {}, {}, {}
  for i, request in ipairs(requests) do
    while busy[1] and busy[1].at <= request.due_s do
      heap.push(free, { at = heap.pop(busy).row })
    end
    rows[i] = free[1] and heap.pop(free).at or #busy + 1
    heap.push(busy, { at = request.end_s, row = rows[i] })
  end
  return requests, rows, #busy + #free
end

---@param collector report.Collector
---@return string
function over_time.sample_note(collector)
  if #collector.sample == collector.seen then return "" end
  return (" An even sample: %s of %s requests."):format(
    text.thousands(#collector.sample),
    text.thousands(collector.seen)
  )
end

---@param collector report.Collector
---@param x report.Axis
---@return report.Chart
function over_time.timeline(collector, x)
  local requests, rows, row_count = pack_rows(collector.sample)
  local width = math.min(math.max(TIMELINE_PIXELS / (row_count + 1) * 0.7, 0.6), 14)
  local function bars(label, colour)
    return { label = label, colour = colour, style = "spans", width = width, points = {} }
  end
  local waiting, first = bars("waiting to be sent", "grey"), bars("until the first output", "orange")
  local ends =
    { ok = bars("replying", "blue"), failed = bars("failed", "red"), cancelled = bars("cancelled", "purple") }
  local stalled, stall_ms = bars("stalled", "ink"), collector.pictures[1] and collector.pictures[1].stall_ms
  for i, request in ipairs(requests) do
    local name = "request " .. tostring(request.index)
    local function add(series, from_s, to_s)
      series.points[#series.points + 1] = { from_s, rows[i], to_s, name }
    end
    local sent_s = request.sent_s or request.due_s
    local first_s = request.ttft_ms and math.min(sent_s + request.ttft_ms / 1000, request.end_s)
    if sent_s - request.due_s > 0.002 then add(waiting, request.due_s, sent_s) end
    if first_s then add(first, sent_s, first_s) end
    local gaps = stall_ms and #stalled.points < MAX_STALLS and request.long_gaps or {}
    for j = 1, #gaps, 2 do
      if gaps[j + 1] - gaps[j] >= stall_ms then add(stalled, gaps[j] / 1000, gaps[j + 1] / 1000) end
    end
    -- A refusal is over at once, and must still be seen.
    local least_s = request.outcome == "ok" and 0 or (x.max or 0) / 500
    add(ends[request.outcome], first_s or sent_s, math.max(request.end_s, (first_s or sent_s) + least_s))
  end
  return {
    title = "Request timeline",
    note = "Each bar is a request, in the lowest row that was free." .. over_time.sample_note(collector),
    wide = true,
    tall = row_count > 10,
    x = x,
    y = { bare = true, min = 0, max = row_count + 1 },
    series = { waiting, first, stalled, ends.failed, ends.cancelled, ends.ok },
  }
end

return over_time
