-- Finds the streams that stood still while others went on: preempted, or held up on their way here.
local series = require("benchlua.explain.series")

local M = {}

local MIN_SKIPPED_STEPS = 2
-- Linux sends a lost packet again after this long, at the earliest.
local RETRANSMISSION_MS = 200

---@param steps explain.Steps
---@param from number
---@param to number
---@return integer count of the steps that ended well within that time
local function steps_within(steps, from, to)
  return series.rank(steps.to, to - steps.usual / 2) - series.rank(steps.to, from + steps.usual / 2)
end

---Gives the preempted requests their `pauses`. A preempted stream never makes up the steps that it missed.
---One whose text a parser held back has their tokens, and one that the network held up has their frames too.
---@param engine explain.Engine
---@param sample explain.Sample
---@param preempts boolean whether the engine can have preempted any
function M.find(engine, sample, preempts)
  local steps, bundles = engine.steps, {}
  for _, request in ipairs(engine.requests) do
    if request.pace and #bundles < 200 then bundles[#bundles + 1] = request.output / request.frames end
  end
  local tokens_a_step = math.max(1, series.median(bundles) or 1)
  for _, request in ipairs(engine.requests) do
    local gaps, pauses, skipped, paused_ms = request.long_gaps or {}, {}, 0, 0
    for i = 1, #gaps, 2 do
      local missed = steps_within(steps, gaps[i], gaps[i + 1])
      if missed >= MIN_SKIPPED_STEPS then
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
        if request.counts then engine.preemptions = engine.preemptions + #pauses / 2 end
      end
    end
  end
end

return M
