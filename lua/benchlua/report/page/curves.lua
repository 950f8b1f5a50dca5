-- The charts of a sweep or search: one figure against another, a point for each run.
local digest = require("benchlua.report.digest")
local document = require("benchlua.report.page.document")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local study_digest = require("benchlua.report.study_digest")
local text = require("benchlua.util.text")

local MAX_NAMED_POINTS = 40

---@class report.Dimension a figure, or a name that the study varies
---@field name string
---@field axis report.Axis
---@field better? "lower"|"higher"
---@field of fun(point: table): number?

---@param study table
---@param name string
---@return report.Dimension
local function dimension(study, name)
  if lists.contains(study.over, name) then
    local function of(point)
      return tonumber(point.params[name])
    end
    return { name = name, axis = { title = name }, of = of }
  end
  local figure = assert(figures.parse(name))
  local function of(point)
    return not figures.unsound(point.summary, figure) and figures.value(point.summary, figure) or nil
  end
  return {
    name = name,
    axis = { title = digest.title(name), unit = figure.unit },
    better = figure.better,
    of = of,
  }
end

---Lines follow the load if the study varies it, else its last name; each other setting has a line.
---@param study table
---@param x_name? string
---@return string? along
---@return string[] across
local function split_names(study, x_name)
  local names, along = study.over or {}, nil
  for _, name in ipairs(names) do
    if name == x_name or not along and (name == "rate" or name == "concurrency") then along = name end
  end
  along = along or names[#names]
  return along, lists.without(names, along)
end

local curves = {}

---The spots that no other beats on both figures, from left to right.
---@param spots { x: number, y: number }[]
---@param x_better "lower"|"higher"
---@param y_better "lower"|"higher"
---@return { x: number, y: number }[]
function curves.frontier(spots, x_better, y_better)
  local x_sign, y_sign = x_better == "higher" and 1 or -1, y_better == "higher" and 1 or -1
  local ranked, kept, best = { unpack(spots) }, {}, -math.huge
  table.sort(ranked, function(a, b)
    return a.x * x_sign > b.x * x_sign or a.x == b.x and a.y * y_sign > b.y * y_sign
  end)
  for _, spot in ipairs(ranked) do
    if spot.y * y_sign > best then
      best = spot.y * y_sign
      table.insert(kept, x_sign == 1 and 1 or #kept + 1, spot)
    end
  end
  return kept
end

---The limits that thresholds and the SLO set on a figure.
---@param study table
---@param run table? the first run's run.json
---@param name string
---@return { value: number, label: string }[]
local function limits_on(study, run, name)
  local limits, seen = {}, {}
  local function add(value, label)
    if value and not seen[value] then
      limits[#limits + 1], seen[value] = { value = value, label = label }, true
    end
  end
  for _, threshold in ipairs(study.points[1].summary.thresholds or {}) do
    if threshold.figure == name then add(threshold.limit, threshold.text) end
  end
  local base, workloads = name:match("^([%w_]+)%."), run and run.scenario.workloads or {}
  for _, workload in ipairs(text.sorted_keys(workloads)) do
    local slo = workloads[workload].slo or {}
    local seconds = base and slo[base:gsub("_due$", "")]
    if seconds and base == "rtf" then
      add(seconds, "SLO " .. format.number(seconds))
    elseif seconds then
      add(seconds * 1000, "SLO " .. format.figure(seconds * 1000, "ms"))
    end
    if base == "user_tokens_per_s" and (slo.tpot or 0) > 0 then
      add(1 / slo.tpot, "SLO: TPOT " .. format.figure(slo.tpot * 1000, "ms"))
    end
  end
  return limits
end

---@param study table
---@param point table
---@return string shape
local function shape_of(study, point)
  if point.pass == nil then return "invalid" end
  if point.pass == false or point.summary.overloaded then return "failed" end
  local best = study.best or study.plans and study.plans[1]
  return best and best.dir == point.dir and "best" or "passed"
end

---@param study table
---@param x report.Dimension
---@param y report.Dimension
---@return report.Series[]
---@return table[] valid the spots that may lie on the frontier
local function lines_of(study, x, y)
  local along, across = split_names(study, x.name)
  local spots, valid, series = {}, {}, {}
  for i, point in ipairs(study.points) do
    local params = point.params or {}
    local spot =
      { x = x.of(point), y = y.of(point), point = point, order = tonumber(params[along]) or i, i = i }
    if spot.x and spot.y then
      spots[#spots + 1], spot.line = spot, study_digest.label(params, across)
      -- A latency that leaves out lost or failed requests must not win.
      local whole = not (point.summary.metrics.e2el_ms or {}).ranked
        and (point.summary.error_rate or 0) < 0.01
      valid[#valid + 1] = point.summary.verdict.valid and whole and spot or nil
    end
  end
  for i, line in ipairs(lists.group(spots, "line")) do
    local points = {}
    for j, spot in ipairs(lists.sort_by(line, "order", "i")) do
      local params = spot.point.params or {}
      -- A search tries many values close together, whose names would only cover each other.
      local short = along ~= x.name
        and (not (study.best or study.plans) or shape_of(study, spot.point) == "best")
        and #study.points <= MAX_NAMED_POINTS
        and study_digest.label(params, { along })
      local name = along and study_digest.label(params, study.over) or "run " .. spot.i
      points[j] = {
        spot.x,
        spot.y,
        name,
        shape_of(study, spot.point),
        (j > 1 or along == "source") and short and short:match("=(.*)") or short,
      }
    end
    series[i] = {
      label = line.label ~= "" and line.label or "runs",
      colour = document.colour(i),
      style = "points",
      joined = along ~= nil and along ~= "source",
      points = points,
    }
  end
  return series, valid
end

---A knee is lost on a plain axis once the overloaded points are far above the rest.
---@param axis report.Axis
---@param series report.Series[]
---@param index 1|2
local function use_log_if_wide(axis, series, index)
  local low, high = math.huge, 0
  for _, line in ipairs(series) do
    for _, point in ipairs(line.points) do
      low, high = math.min(low, point[index]), math.max(high, point[index])
    end
  end
  if low > 0 and high / low > 30 then
    axis.log, axis.title = true, axis.title .. " (log scale)"
  end
end

---@param study table
---@param run table?
---@param x_name string
---@param y_name string
---@return report.Chart
function curves.chart(study, run, x_name, y_name)
  local x, y = dimension(study, x_name), dimension(study, y_name)
  local title = y.axis.title .. " against " .. x.axis.title:gsub("^%u%l", string.lower)
  local series, valid = lines_of(study, x, y)
  if y.axis.unit == "ms" then use_log_if_wide(y.axis, series, 2) end
  if not x.better then use_log_if_wide(x.axis, series, 1) end
  if x.better and y.better then
    local points = {}
    for i, spot in ipairs(curves.frontier(valid, x.better, y.better)) do
      points[i] = { spot.x, spot.y }
    end
    series[#series + 1] = { label = "frontier", colour = "green", style = "halo", points = points }
  end
  local rules = {}
  for _, limit in ipairs(limits_on(study, run, x_name)) do
    table.insert(rules, 1, { x = limit.value, label = limit.label, colour = "red" })
  end
  for _, limit in ipairs(limits_on(study, run, y_name)) do
    table.insert(rules, { y = limit.value, label = limit.label, colour = "red" })
  end
  return { title = title, x = x.axis, y = y.axis, series = series, rules = rules }
end

---The name along which the lines run, if it is a number.
---@param study table
---@return string?
function curves.along(study)
  local along = split_names(study)
  return along and tonumber(study.points[#study.points].params[along]) and along or nil
end

return curves
