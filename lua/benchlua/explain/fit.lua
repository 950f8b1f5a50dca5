-- Fits what a step, a stream and a prompt token cost. Medians keep a noisy machine out of the fit.
local series = require("benchlua.explain.series")
local step_list = require("benchlua.explain.steps")
local text = require("benchlua.util.text")

local M = {}

local MAX_FITTED_STEPS, MIN_STEPS_A_SIZE = 2000, 4
-- Batches above this size are taken together with those that are nearly as large.
local FINE_SIZES = 12
-- A cost is given out if its standard error is below this share of it.
local PRECISE = 0.05
-- vLLM and llama.cpp compute this many prompt tokens in one step, unless told otherwise.
local USUAL_CHUNK = 2048

---@class explain.Costs
---@field step number
---@field stream number 0 if the run does not show it
---@field noise? number how much steps of one size differ
---@field token_fits? boolean the prefills agree on `token`
---@field token? number what a prompt token adds to a step; nil if prefill shows in no step
---@field chunk? number the most prompt tokens in one step, if some prompt took several
---@field own_token? number what a prompt token adds to its own request's TTFT
---@field sure { step_ms: number?, step_ms_per_stream: number?, prefill_ms_per_token: number? }

---@class explain.Prefill steps in a row that computed prompts
---@field first integer
---@field last integer
---@field tokens integer
---@field longest integer the tokens of its longest prompt
---@field extra_ms number above what decoding alone takes
---@field whole boolean the steps before it are known

---@class explain.Bin steps with about as many streams
---@field [integer] number their lengths
---@field streams number in all

---@param bins table<integer, explain.Bin>
---@param streams number
---@param length number
local function add_step(bins, streams, length)
  local key = streams <= FINE_SIZES and streams
    or math.ceil(FINE_SIZES * (1 + math.log(streams / FINE_SIZES)))
  local bin = bins[key] or { streams = 0 }
  bins[key], bin[#bin + 1], bin.streams = bin, length, bin.streams + streams
end

---A weighted least-squares line through the median step of each batch size.
---@param bins table<integer, explain.Bin>
---@return explain.Costs
local function line_through(bins)
  local points, spreads, weight, mean_x, mean_y = {}, {}, 0, 0, 0
  for _, key in ipairs(text.sorted_keys(bins)) do
    local bin = bins[key]
    if #bin >= MIN_STEPS_A_SIZE then
      local point = { x = bin.streams / #bin, y = series.median(bin), weight = math.min(#bin, 100) }
      points[#points + 1], weight = point, weight + point.weight
      spreads[#points] = bin[math.ceil(0.75 * #bin)] - bin[math.ceil(0.25 * #bin)]
      mean_x, mean_y = mean_x + point.weight * point.x, mean_y + point.weight * point.y
    end
  end
  if weight == 0 then return { step = 0, stream = 0, sure = {} } end
  mean_x, mean_y = mean_x / weight, mean_y / weight
  local noise = series.median(spreads)
  if #points == 1 then
    return { step = mean_y, stream = 0, noise = noise, sure = { step_ms = mean_x <= 2 and mean_y or nil } }
  end
  local xx, xy, yy = 0, 0, 0
  for _, point in ipairs(points) do
    local dx, dy = point.x - mean_x, point.y - mean_y
    xx, xy, yy = xx + point.weight * dx * dx, xy + point.weight * dx * dy, yy + point.weight * dy * dy
  end
  -- The slope is as doubtful as the medians are, or as they stray from the line, whichever is more.
  local slope = xy / xx
  local strays = math.max(0, yy - slope * xy) / math.max(1, #points - 2)
  local doubt = math.sqrt(math.max(strays, noise ^ 2) / xx)
  local step = mean_y - math.max(0, slope) * mean_x
  local sure = {
    step_ms = doubt * mean_x < PRECISE * step and step or nil,
    step_ms_per_stream = doubt < PRECISE * slope and step > 0 and #points >= 3 and slope or nil,
  }
  if slope <= 3 * doubt or step <= 0 then return { step = mean_y, stream = 0, noise = noise, sure = sure } end
  return { step = step, stream = slope, noise = noise, sure = sure }
end

---@param engine explain.Engine
---@param ends table<integer, explain.Request[]> the requests whose first token each step gave
---@return explain.Costs
local function fit_decoding(engine, ends)
  local steps, calm, all, calm_count = engine.steps, {}, {}, 0
  for i = 1, #steps.to, math.ceil(#steps.to / MAX_FITTED_STEPS + 1e-9) do
    local middle, length = (steps.from[i] + steps.to[i]) / 2, steps.to[i] - steps.from[i]
    local streams = engine.running:at(middle)
    if not ends[i] and streams > 0 then
      add_step(all, streams, length)
      -- While nobody waits for a first token, a step holds no chunk of a prompt.
      if engine.waiting:at(middle) == 0 then
        add_step(calm, streams, length)
        calm_count = calm_count + 1
      end
    end
  end
  return line_through(calm_count >= math.min(#steps.to / 5, 100) and calm or all)
end

---@param engine explain.Engine
---@param i integer a step
---@return number ms by which it was longer than decoding alone makes it
function M.extra_ms(engine, i)
  local from, to, costs = engine.steps.from[i], engine.steps.to[i], engine.costs
  return to - from - costs.step - costs.stream * engine.running:at((from + to) / 2)
end

---A prompt's prefill ends with its first token, and reaches back over the slow steps since it was sent.
---@param engine explain.Engine
---@param ends table<integer, explain.Request[]>
---@return explain.Prefill[]
local function find_prefills(engine, ends)
  local steps, found, i = engine.steps, {}, #engine.steps.to
  while i > 0 do
    if ends[i] then
      local prefill, sent = { last = i, tokens = 0, longest = 0, extra_ms = 0 }, math.huge
      repeat
        for _, request in ipairs(ends[i] or {}) do
          prefill.tokens, sent = prefill.tokens + request.tokens, math.min(sent, request.sent)
          prefill.longest = math.max(prefill.longest, request.tokens)
        end
        prefill.first, prefill.extra_ms = i, prefill.extra_ms + M.extra_ms(engine, i)
        prefill.whole, i = steps.to[i - 1] == steps.from[i], i - 1
      until not (prefill.whole and steps.from[i] >= sent and M.extra_ms(engine, i) > steps.usual / 4)
      found[#found + 1] = prefill
    else
      i = i - 1
    end
  end
  return found
end

---@param prefills explain.Prefill[]
---@return explain.Prefill[] usable to fit
---@return boolean waves
local function usable_prefills(prefills)
  local whole, all, usable = 0, 0, {}
  for _, prefill in ipairs(prefills) do
    whole, all = whole + (prefill.whole and prefill.tokens or 0), all + prefill.tokens
  end
  -- A closed loop of equal lengths goes in waves, and no stream is left to show how each wave begins.
  local waves = whole < all / 4
  for _, prefill in ipairs(prefills) do
    usable[#usable + 1] = (prefill.whole or waves) and prefill.tokens > 0 and prefill or nil
  end
  table.sort(usable, function(a, b)
    local cost_a, cost_b = a.extra_ms / a.tokens, b.extra_ms / b.tokens
    return cost_a < cost_b or cost_a == cost_b and a.first < b.first
  end)
  return usable, waves
end

---A median, in which long prompts count most because they are measured best. Many short ones that came
---together do not, since any pause of the server gathers them.
---@param engine explain.Engine
local function fit_prefills(engine)
  local costs, usable, waves = engine.costs, usable_prefills(engine.prefills)
  engine.prefill_seen = #usable >= 2
  if not engine.prefill_seen then return end
  local chunks, tokens, weight, squares = {}, 0, 0, 0
  for _, prefill in ipairs(usable) do
    local steps = prefill.last - prefill.first + 1
    tokens, weight, squares = tokens + prefill.tokens, weight + prefill.longest, squares + prefill.longest ^ 2
    if steps >= 3 then chunks[#chunks + 1] = prefill.tokens / (steps - 0.5) end
  end
  local quartiles, below = {}, 0
  for _, prefill in ipairs(usable) do
    below = below + prefill.longest
    for quarter = #quartiles + 1, math.min(3, 4 * below / weight) do
      quartiles[quarter] = prefill.extra_ms / prefill.tokens
    end
  end
  local cost, spread, count = quartiles[2], quartiles[3] - quartiles[1], weight ^ 2 / squares
  if spread >= cost or cost * tokens / #usable < 0.02 * engine.steps.usual then return end
  costs.token, costs.chunk = cost, series.median(chunks)
  costs.own_token = cost + (costs.chunk and engine.steps.usual / costs.chunk or 0)
  local precise = count >= 2.5 and spread / math.sqrt(count) < PRECISE * cost
  -- A prompt in chunks may have begun unseen, which is harmless only where many prompts share a step.
  local unseen = waves and weight > 2 * PRECISE * tokens
  -- Taking a request in costs a server a moment too, so short prompts all err the same way, however many they are.
  local stands_out = (costs.noise or 0) < 2 * PRECISE * cost * tokens / #usable
  costs.token_fits = precise and not unseen
  costs.sure.prefill_ms_per_token = costs.token_fits and stands_out and cost or nil
end

---How TTFT grows with the prompt, among requests that had the engine's prefill to themselves.
---@param engine explain.Engine
---@param longest number the longest prompt to look at
---@return number? ms for each token, if the requests agree on it
local function ttft_slope(engine, longest)
  local lone, slopes = {}, {}
  for _, request in ipairs(engine.requests) do
    local alone = engine.waiting:mean(request.sent, request.first) < 1.05
    if
      alone
      and request.served
      and request.tokens <= longest
      and (request.streamed or request.output <= 1)
    then
      lone[#lone + 1] = { request.tokens, request.first - request.sent }
    end
  end
  table.sort(lone, function(a, b)
    return a[1] < b[1] or a[1] == b[1] and a[2] < b[2]
  end)
  local half = math.floor(#lone / 2)
  for i = 1, half do
    local short, long = lone[i], lone[#lone - half + i]
    if long[1] > 1.1 * short[1] then slopes[#slopes + 1] = (long[2] - short[2]) / (long[1] - short[1]) end
  end
  if #slopes < 4 then return nil end
  local slope = series.median(slopes) --[[@as number]]
  local spread = slopes[math.ceil(#slopes * 0.75)] - slopes[math.ceil(#slopes * 0.25)]
  return spread < slope / 4 and spread / math.sqrt(#slopes) < PRECISE * slope and slope or nil
end

---Sets the engine's `costs` and `prefills`.
---@param engine explain.Engine
function M.costs(engine)
  local ends = {}
  for _, request in ipairs(engine.requests) do
    local step = request.served and step_list.ending_near(engine.steps, request.first)
    if step then
      ends[step] = ends[step] or {}
      table.insert(ends[step], request)
    end
  end
  local costs = fit_decoding(engine, ends)
  engine.costs, costs.step = costs, costs.step > 0 and costs.step or engine.steps.usual
  engine.prefills = find_prefills(engine, ends)
  fit_prefills(engine)
  if costs.token then return end
  -- A longer prompt also pays for a step with each chunk, which is not the cost of its tokens.
  costs.sure.prefill_ms_per_token = ttft_slope(engine, USUAL_CHUNK)
  costs.own_token = ttft_slope(engine, math.huge)
end

return M
