-- An engine's steps over time, few enough to draw. Times are in seconds, and lengths in milliseconds.
local engines = require("benchlua.explain.engine")

local M = {}

local MAX_POINTS = 400

---@class explain.Picture
---@field name string the replica or the target
---@field steps table<"decode"|"prefill"|"stall"|"unexplained"|"preempted", any[][]> each { time, length, name? }
---@field running number[][] each { time, streams }
---@field usual_ms number the median step
---@field longest_ms number of all that is drawn
---@field stall_ms number a longer gap is a stall
---@field sampled boolean only some windows of the run are shown

---@param points any[][]
---@return any[][] the longest of every few
local function fewer(points)
  local kept, stride = {}, math.ceil(#points / MAX_POINTS)
  for i, point in ipairs(points) do
    local place = math.ceil(i / stride)
    if not kept[place] or point[2] > kept[place][2] then kept[place] = point end
  end
  return kept
end

---@param engine explain.Engine
---@param slow explain.SlowStep[]
---@return explain.Picture
function M.of(engine, slow)
  local steps, kinds, running = engine.steps, {}, {}
  local points = { preempted = {}, decode = {}, prefill = {}, stall = {}, unexplained = {} }
  for _, step in ipairs(slow) do
    kinds[step.to] = step.other_ms > step.prefill_ms and "unexplained"
      or step.prefill_ms > 0 and (step.stall and "stall" or "prefill")
      or nil
  end
  local stride = math.ceil(#steps.to / MAX_POINTS)
  for i, to in ipairs(steps.to) do
    local from, drawn = steps.from[i], to > 0 and i % stride == 0
    -- A step that seems very short is a frame that came late, and would only stretch the axis.
    if to > 0 and kinds[to] or drawn and to - from >= steps.usual / 2 then
      table.insert(points[kinds[to] or "decode"], { to / 1000, to - from })
    end
    if drawn then running[#running + 1] = { to / 1000, engine.running:at((from + to) / 2) } end
  end
  for _, request in ipairs(engine.requests) do
    for i = 1, request.pauses and #request.pauses or 0, 2 do
      local from, to = request.pauses[i], request.pauses[i + 1]
      table.insert(points.preempted, { from / 1000, to - from, "request " .. request.index })
    end
  end
  local longest_ms = 2 * steps.usual
  for kind, list in pairs(points) do
    points[kind] = fewer(list)
    for _, point in ipairs(points[kind]) do
      longest_ms = math.max(longest_ms, point[2])
    end
  end
  return {
    name = engine.replica or engine.target,
    steps = points,
    usual_ms = steps.usual,
    longest_ms = longest_ms,
    running = running,
    stall_ms = steps.usual + engines.stall_ms(engine),
    sampled = engine.sample.width ~= nil,
  }
end

return M
