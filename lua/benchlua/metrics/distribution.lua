-- A set of samples as the summary states it: moments, percentiles, and which of those are thin.
local json = require("benchlua.util.json")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

---The percentiles of every distribution; thresholds may ask for more.
M.PERCENTS = { 50, 90, 95, 99 }

local THIN_BELOW = 10

---@class Distribution: SampleMoments
---@field p50 number
---@field p90 number
---@field p95 number
---@field p99 number
---@field thin string[] percentiles with fewer than 10 samples above them
---@field unsound? Unsound
---@field ranked? table<string, number> the same with lost requests as slowest; absent means unbounded

local shape =
  json.shape({ "count", "mean", "std", "min", "max", "sum", "p50", "p90", "p95", "p99", "thin", "exact" })

---@param percent number
---@return string
function M.key(percent)
  return ("p%.10g"):format(percent)
end

---The rank (from 0) at which a percentile lies, as numpy's default has it.
---@param percent number
---@param count integer
---@return number
local function position_of(percent, count)
  return tidy(percent * (count - 1) / 100) --[[@as number]]
end

---@param at_rank fun(rank: integer): number
---@param count integer
---@param percent number
---@return number
function M.percentile(at_rank, count, percent)
  local position = position_of(percent, count)
  local rank = math.floor(position)
  local low = at_rank(rank)
  if rank == position then return low end
  local high = at_rank(rank + 1)
  return high == low and low or low + (high - low) * (position - rank)
end

---A percentile for a chart or the live view, which need not be exact.
---@param histogram Histogram
---@param percent number
---@return number? nil without samples
function M.estimate(histogram, percent)
  local count = histogram:range()
  if count == 0 then return nil end
  return M.percentile(function(rank)
    return histogram:at_rank(rank)
  end, count, percent)
end

---@class Lost requests that timed out or were never sent, as samples that no figure holds
---@field count integer
---@field lowest? boolean the figure is a speed, so the slowest rank first, at 0

---@param samples Samples
---@param moments SampleMoments
---@param percents number[]
---@param lost Lost
---@return table<string, number>
local function rank_with_lost(samples, moments, percents, lost)
  local total = moments.count + lost.count
  local ranked = { lost = lost.count, min = tidy(moments.min) }
  local function at_rank(rank)
    if lost.lowest then return rank < lost.count and 0 or samples:at_rank(rank - lost.count) end
    return rank < moments.count and samples:at_rank(rank) or math.huge
  end
  for _, percent in ipairs(percents) do
    local value = M.percentile(at_rank, total, percent)
    if value < math.huge then ranked[M.key(percent)] = tidy(value) end
  end
  if lost.lowest then
    ranked.min, ranked.mean, ranked.max = 0, tidy(moments.sum / total), tidy(moments.max)
  end
  return ranked
end

---@param samples Samples
---@param percents number[]
---@param lost? Lost
---@return Distribution? nil without samples
function M.describe(samples, percents, lost)
  local moments = samples:moments()
  local count = moments.count
  if count == 0 then return nil end
  local result = shape({ count = count, exact = moments.exact, thin = json.array({}) })
  for _, key in ipairs({ "mean", "std", "min", "max", "sum" }) do
    result[key] = tidy(moments[key])
  end
  local function at_rank(rank)
    return samples:at_rank(rank)
  end
  for _, percent in ipairs(percents) do
    result[M.key(percent)] = tidy(M.percentile(at_rank, count, percent))
    local above = count - 1 - math.floor(position_of(percent, count))
    if above < THIN_BELOW then table.insert(result.thin, M.key(percent)) end
  end
  if lost and lost.count > 0 then result.ranked = rank_with_lost(samples, moments, percents, lost) end
  return result
end

return M
