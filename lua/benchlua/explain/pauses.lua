-- Finds the streams that stood still while others went on: preempted, or held up on their way here.
local series = require("benchlua.explain.series")

local M = {}

-- Linux sends a lost packet again after this long, at the earliest.
local RETRANSMISSION_MS = 200

---@param steps explain.Steps
---@param from number
---@param to number
---@return integer count of the steps that ended well within that time
local function steps_within(steps, from, to)
  return series.rank(steps.to, to - steps.usual / 2) - series.rank(steps.to, from + steps.usual / 2)
end

---Missing a single step is also what noise looks like. So it counts only on an engine that has longer pauses
---too, and only if the other streams did not miss the same step.
---@param engine explain.Engine
---@return fun(from: number, to: number): integer steps that a stream missed in this gap
local function step_counter(engine)
  local steps, long, singles = engine.steps, 0, {}
  local function step_at(time)
    return series.rank(steps.to, time + steps.usual / 2)
  end
  for _, request in ipairs(engine.requests) do
    local gaps = request.long_gaps or {}
    for i = 1, #gaps, 2 do
      local missed, step = steps_within(steps, gaps[i], gaps[i + 1]), step_at(gaps[i])
      long, singles[step] = long + (missed > 3 and 1 or 0), (singles[step] or 0) + (missed == 1 and 1 or 0)
    end
  end
  return function(from, to)
    local missed = steps_within(steps, from, to)
    return (missed > 1 or long >= 2 and singles[step_at(from)] == 1) and missed or 0
  end
end

---Gives the preempted requests their `pauses`. A preempted stream never makes up the steps that it missed.
---One whose text a parser held back has their tokens, and one that the network held up has their frames too.
---@param engine explain.Engine
---@param sample explain.Sample
---@param preempts boolean whether the engine can have preempted any
function M.find(engine, sample, preempts)
  local steps, bundles, missed_in = engine.steps, {}, step_counter(engine)
  for _, request in ipairs(engine.requests) do
    if request.pace and #bundles < 200 then bundles[#bundles + 1] = request.output / request.frames end
  end
  local tokens_a_step = math.max(1, series.median(bundles) or 1)
  for _, request in ipairs(engine.requests) do
    local gaps, pauses, skipped, paused_ms = request.long_gaps or {}, {}, 0, 0
    for i = 1, #gaps, 2 do
      local missed = missed_in(gaps[i], gaps[i + 1])
      if missed > 0 then
        pauses[#pauses + 1], pauses[#pauses + 2] = gaps[i], gaps[i + 1]
        skipped, paused_ms = skipped + missed, paused_ms + gaps[i + 1] - gaps[i]
      end
    end
    if skipped > 0 and request.error_ms < paused_ms / 2 then
      local span = request.last - request.first
      local due = steps_within(steps, request.first, request.last)
          * span
          / sample:covered(request.first, request.last)
        + 2
      if due - request.frames < skipped / 2 then
        engine.delayed[request] = paused_ms >= RETRANSMISSION_MS and paused_ms or nil
      elseif preempts and request.output / tokens_a_step - request.frames < skipped / 2 then
        request.pauses = pauses
        for i = 1, request.counts and #pauses or 0, 2 do
          if sample:covered(pauses[i], pauses[i] + 1) > 0 then engine.preemptions = engine.preemptions + 1 end
        end
      end
    end
  end
end

return M
