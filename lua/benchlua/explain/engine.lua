-- What the requests to one server show of it: its steps, its costs, and who ran or waited when.
local fit = require("benchlua.explain.fit")
local pauses = require("benchlua.explain.pauses")
local series = require("benchlua.explain.series")
local step_list = require("benchlua.explain.steps")

local M = {}

---@class explain.Engine
---@field target string
---@field replica? string
---@field url string
---@field requests explain.Request[] by their first token
---@field sample explain.Sample
---@field buffered boolean most replies came in blocks, which hides the steps
---@field pairs explain.Pairs
---@field steps explain.Steps
---@field running explain.Series streams that get tokens
---@field waiting explain.Series requests that have no token yet
---@field costs explain.Costs
---@field prefills explain.Prefill[]
---@field prefill_seen boolean streams ran while prompts came in, so the steps tell whether prefill stalls them
---@field preemptions integer of sampled requests
---@field delayed table<explain.Request, number> streams that paused and caught up, and for how long

---@param requests explain.Request[] all of one target and replica
---@param sample explain.Sample
---@param counted? number preemptions by the server's own count
---@return explain.Engine
function M.study(requests, sample, counted)
  table.sort(requests, function(a, b)
    if a.first ~= b.first then return a.first < b.first end
    return a.sent < b.sent or a.sent == b.sent and a.index < b.index
  end)
  local engine = { target = requests[1].target, replica = requests[1].replica, requests = requests }
  local streams, buffered = 0, 0
  for _, request in ipairs(requests) do
    streams, buffered = streams + (request.streamed and 1 or 0), buffered + (request.buffered and 1 or 0)
  end
  engine.sample, engine.buffered, engine.preemptions, engine.delayed = sample, buffered > streams / 2, 0, {}
  engine.pairs = step_list.compare_streams(engine.buffered and {} or requests)
  engine.steps = step_list.rebuild((engine.buffered or engine.pairs.slow_ms) and {} or requests, sample)
  local confirmed = counted and counted > 0
  if engine.pairs.lockstep or confirmed then pauses.find(engine, sample, confirmed or not counted) end
  engine.running = series.of(function(add)
    for _, request in ipairs(requests) do
      if request.streamed then add(request.first, request.last) end
      for i = 1, request.pauses and #request.pauses or 0, 2 do
        add(request.pauses[i + 1], request.pauses[i])
      end
    end
  end)
  engine.waiting = series.of(function(add)
    for _, request in ipairs(requests) do
      add(request.sent, request.first)
    end
  end)
  fit.costs(engine)
  return engine
end

---@param engine explain.Engine
---@return number ms a gap that is longer than a step by this much is a stall
function M.stall_ms(engine)
  return math.max(5 * engine.steps.usual, 30)
end

return M
