-- Tells what kept waiting requests out of a full engine. Under a cap on sequences it runs as many as ever whenever
-- one waits. In a full KV cache their number varies with their lengths, and the next prompt never fits. Or its
-- steps are all spent on earlier prompts.
local fit = require("benchlua.explain.fit")
local series = require("benchlua.explain.series")

local M = {}

local FULL_KV_CACHE = 0.9
-- Of the most streams, and the most tokens, that the engine ever held.
local FULL, NO_ROOM = 0.85, 0.95
-- Shares of the steps in which a request was kept out.
local OFTEN, MOSTLY = 0.25, 0.75
local MAX_STEPS, MIN_STEPS = 200, 20

---@class explain.Admission
---@field limit? "sequences"|"kv_cache"|"prefill" nil if the run cannot tell
---@field fewest? integer streams that ran while a request waited, if that was often fewer than the most
---@field tokens number the most that the running requests held

---@param engine explain.Engine
---@param time number
---@return number tokens that the running requests held
---@return number streams those, and the ones that were being admitted
---@return number? prompt the length of the next one, if a request was being kept out
---@return number entering the tokens of those that were being admitted
local function state_at(engine, time)
  local slack, tokens, streams, entering, next_one = 2 * engine.steps.usual, 0, 0, 0, nil
  for _, request in ipairs(engine.requests) do
    local admitted = request.first - request.own_ms - slack
    if request.first <= time and time < request.last then
      local done = (time - request.first) / (request.last - request.first)
      streams, tokens = streams + 1, tokens + request.input + done * request.output
    elseif admitted <= time and time < request.first then
      streams, entering = streams + 1, entering + request.input
    elseif request.sent + 2 * slack < time and time < admitted then
      next_one = next_one or request
    end
  end
  return tokens, streams, next_one and next_one.input, entering
end

---@param engine explain.Engine whose waits have been split
---@param kv_usage? number the fullest that the server reported its KV cache
---@return explain.Admission
function M.judge(engine, kv_usage)
  local steps, peak, most, needed, counts, prompts = engine.steps, engine.running.peak, 0, {}, {}, {}
  local kept_out_ms, prefill_ms = 0, 0
  for i = 1, #steps.to, math.ceil(#steps.to / MAX_STEPS + 1e-9) do
    local tokens, streams, prompt, entering = state_at(engine, (steps.from[i] + steps.to[i]) / 2)
    most = math.max(most, tokens)
    local length, extra = steps.to[i] - steps.from[i], fit.extra_ms(engine, i)
    if prompt then
      kept_out_ms, prefill_ms = kept_out_ms + length, prefill_ms + (streams < FULL * peak and extra or 0)
    end
    -- A long step computes a prompt, so the engine was not refusing any.
    if prompt and extra < length / 3 then
      needed[#needed + 1], counts[#counts + 1], prompts[#prompts + 1] =
        tokens + entering + prompt, streams, prompt
    end
  end
  table.sort(needed)
  table.sort(counts)
  local varies = counts[1] and counts[math.ceil(OFTEN * #counts)] < FULL * peak
  local never_fits = #needed >= MIN_STEPS and needed[math.ceil((1 - MOSTLY) * #needed)] >= NO_ROOM * most
  local found = { tokens = most, fewest = varies and counts[1] or nil }
  if prefill_ms > kept_out_ms / 2 and (kv_usage or 0) < FULL_KV_CACHE and not never_fits then
    found.limit = "prefill"
  elseif kv_usage then
    -- The cache is the limit long before it is full, if a single prompt takes much of it.
    local next_share = prompts[1] and most > 0 and kv_usage * series.median(prompts) / most or 0
    found.limit = (kv_usage >= FULL_KV_CACHE or kv_usage + next_share >= 1) and "kv_cache"
      or not varies and "sequences"
      or nil
  elseif varies then
    found.limit = never_fits and engine.pairs.lockstep and "kv_cache" or nil
  elseif needed[1] and needed[math.ceil(0.1 * #needed)] < most then
    -- The next prompt would have fitted.
    found.limit = "sequences"
  end
  return found
end

return M
