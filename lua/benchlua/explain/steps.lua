-- Rebuilds an engine's steps. With continuous batching, every running stream gets a token at the end of each
-- step, so the gaps of any one stream are the steps.
local series = require("benchlua.explain.series")

local M = {}

-- Frames of one step arrive within this share of it.
local SAME_STEP = 0.2
local MAX_PAIRS, MIN_PAIRED_GAPS, MAX_PAIRED_GAPS = 60, 6, 48
M.UNEVEN = 1.3

---@class explain.Steps in order of time, with holes where no stream ran
---@field from number[]
---@field to number[]
---@field usual number the median step; 0 without any

---@param requests explain.Request[] by their first token
---@param sample explain.Sample
---@return explain.Steps
function M.rebuild(requests, sample)
  local from, to, lengths, known = {}, {}, {}, -math.huge
  -- The oldest stream speaks first, because engines preempt the newest.
  for _, request in ipairs(requests) do
    if request.gaps and request.last > known then
      local time, slack = request.first, 2 * SAME_STEP * request.pace
      known = time > known + slack and time or known
      for _, gap in ipairs(request.gaps) do
        time = time + gap
        if time > known + slack then
          local _, window_end = sample:window(known)
          if known < window_end then
            from[#from + 1], to[#to + 1] = known, time
          end
          known = time
        end
      end
    end
  end
  for i = 1, #to, math.ceil(#to / 200 + 1e-9) do
    lengths[#lengths + 1] = to[i] - from[i]
  end
  return { from = from, to = to, usual = series.median(lengths) or 0 }
end

---@param steps explain.Steps
---@param time number
---@return integer? step the one whose tokens came at about that time
function M.ending_near(steps, time)
  local i = series.rank(steps.to, time)
  if i == 0 or steps.to[i + 1] and steps.to[i + 1] - time < time - steps.to[i] then i = i + 1 end
  return steps.to[i] and math.abs(steps.to[i] - time) <= steps.usual / 2 and i or nil
end

---@param request explain.Request
---@param from number
---@param to number
---@return number[] times of its first frames between the two
---@return number[] gaps before each
local function frames_between(request, from, to)
  local times, gaps, time = {}, {}, request.first
  for _, gap in ipairs(request.gaps) do
    time = time + gap
    if time > to or #times == MAX_PAIRED_GAPS then break end
    if time > from then
      times[#times + 1], gaps[#gaps + 1] = time, gap
    end
  end
  return times, gaps
end

---@param a number[] times
---@param b number[]
---@param slack number
---@return boolean
local function coincide(a, b, slack)
  local near, judged = 0, series.rank(a, b[#b] + slack)
  for i = 1, judged do
    if a[i] - (b[series.rank(b, a[i] + slack)] or -math.huge) <= slack then near = near + 1 end
  end
  return near >= 0.6 * judged
end

---@class explain.Pairs what streams that ran side by side show
---@field lockstep boolean their tokens came together, as from one engine
---@field fast_ms? number the two paces, if they often differed
---@field slow_ms? number

---@param requests explain.Request[] by their first token
---@return explain.Pairs
function M.compare_streams(requests)
  local streams, count, together, fast, slow = {}, 0, 0, {}, {}
  for _, request in ipairs(requests) do
    streams[#streams + 1] = request.gaps and request
  end
  for i = 2, #streams, math.ceil(#streams / MAX_PAIRS + 1e-9) do
    local a, b = streams[i - 1], streams[i]
    local to = math.min(a.last, b.last)
    local a_times, a_gaps = frames_between(a, b.first, to)
    local b_times, b_gaps = frames_between(b, b.first, to)
    if a.model == b.model and math.min(#a_times, #b_times) >= MIN_PAIRED_GAPS then
      local a_pace, b_pace = series.median(a_gaps) or 0, series.median(b_gaps) or 0
      local low, high = math.min(a_pace, b_pace), math.max(a_pace, b_pace)
      -- The gaps are sorted now. Uneven streams overlap in theirs, and those of two engines do not.
      local quick, slowly = a_pace < b_pace and a_gaps or b_gaps, a_pace < b_pace and b_gaps or a_gaps
      local apart = 1.15 * quick[math.ceil(0.75 * #quick)] < slowly[math.ceil(0.25 * #slowly)]
      if #a_times > #b_times then
        a_times, b_times = b_times, a_times
      end
      count = count + 1
      if coincide(a_times, b_times, SAME_STEP * low) and high < M.UNEVEN * low then
        together = together + 1
      elseif high >= M.UNEVEN * low and low >= 1 and apart then
        fast[#fast + 1], slow[#slow + 1] = low, high
      end
    end
  end
  local uneven = #fast >= math.max(3, count / 5)
  return {
    lockstep = together >= 0.75 * count,
    fast_ms = uneven and series.median(fast) or nil,
    slow_ms = uneven and series.median(slow) or nil,
  }
end

return M
