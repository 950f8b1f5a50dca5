-- How much a single run's figures would vary, guessed from the run itself: it is cut into blocks
-- of consecutive requests, which are drawn again with replacement. This cannot see what changes
-- between runs, so it is weaker than repeating them.
local differences = require("benchlua.studies.differences")
local figures = require("benchlua.metrics.figures")
local groups = require("benchlua.metrics.groups")
local lists = require("benchlua.util.lists")
local observation = require("benchlua.record.observation")
local refusals = require("benchlua.metrics.refusals")
local request_tally = require("benchlua.metrics.request_tally")
local rng = require("benchlua.api.rng")
local samples = require("benchlua.native.samples")
local statistics = require("benchlua.metrics.statistics")
local thresholds = require("benchlua.metrics.thresholds")

local M = {}

-- Few and long, so that a queue's memory stays inside a block.
local BLOCKS = 10
local MIN_REQUESTS = 2 * BLOCKS
local RESAMPLES = 400
local QUANTILES_PER_BLOCK = 500
local BUDGET_BYTES = 32 * 2 ^ 20

---@class Block
---@field tally RequestTally
---@field group table the tally described, as in a summary

---@param folder RunFolder
---@param pool SamplePool
---@param tags table<string, string> that the requests must have
---@param count integer how many do
---@return Block[]
local function read_blocks(folder, pool, tags, count)
  local tallies, seen, taken = {}, observation.new(folder.run), 0
  local limits = thresholds.parse_all(folder.run.scenario.thresholds)
  for i = 1, BLOCKS do
    tallies[i] = request_tally.new(pool)
  end
  folder.each(function(record)
    if record.phase == "measure" and groups.has_all(record.tags or {}, tags) then
      refusals.rank(seen:read(record), limits)
      tallies[math.min(BLOCKS, math.floor(taken * BLOCKS / count) + 1)]:add(seen)
      taken = taken + 1
      pool:trim()
    end
  end)
  local blocks, start_s = {}, tallies[1].first_due_s
  for i, tally in ipairs(tallies) do
    blocks[i] = { tally = tally, group = tally:describe({}, tally.last_end_s - start_s) }
    start_s = tally.last_end_s
  end
  return blocks
end

---@alias Statistic fun(draws: integer[]): number? the figure when block i is drawn draws[i] times

---@param blocks Block[]
---@param figure Figure a percentile
---@return Statistic
local function percentile_statistic(blocks, figure)
  local key, points, totals = figure.path[2], {}, {}
  for i, block in ipairs(blocks) do
    local described = block.group.metrics[key] or { count = 0 }
    local kept = math.min(described.count, QUANTILES_PER_BLOCK)
    for k = 1, kept do
      local value = block.tally.sets[key]:at_rank(math.floor((k - 0.5) * described.count / kept))
      points[#points + 1] = { value = value, block = i, weight = described.count / kept }
    end
    local lost = described.ranked and described.ranked.lost or 0
    points[#points + 1] = { value = figure.better == "higher" and 0 or math.huge, block = i, weight = lost }
    totals[i] = described.count + lost
  end
  lists.sort_by(points, "value")
  return function(draws)
    local left = 0
    for i, total in ipairs(totals) do
      left = left + draws[i] * total * figure.percent / 100
    end
    for _, point in ipairs(points) do
      local weight = draws[point.block] * point.weight
      left = left - weight
      if weight > 0 and left < 1e-6 then return point.value end
    end
    return nil
  end
end

---A mean is weighed by samples, a rate by time, and anything else by requests.
---@param blocks Block[]
---@param figure Figure without tags
---@return Statistic
local function mean_statistic(blocks, figure)
  local values, weights = {}, {}
  for i, block in ipairs(blocks) do
    local described = figures.distribution(block.group, figure)
    values[i] = figures.ranked(block.group, figure)
    weights[i] = described and described.count
      or figure.path[1] == "throughput" and block.group.duration_s
      or 1
  end
  return function(draws)
    local sum, total = 0, 0
    for i = 1, BLOCKS do
      if values[i] and draws[i] > 0 then
        sum, total = sum + values[i] * weights[i] * draws[i], total + weights[i] * draws[i]
      end
    end
    return total > 0 and sum / total or nil
  end
end

---@param statistic Statistic
---@param figure Figure
---@return number? variance on the scale of differences; nil if some resample has no value
local function resampled_variance(statistic, figure)
  local random, values = rng.new(rng.key(0, "bootstrap")), {}
  for r = 1, RESAMPLES do
    local draws = {}
    for i = 1, BLOCKS do
      draws[i] = 0
    end
    for _ = 1, BLOCKS do
      local i = random:int(1, BLOCKS)
      draws[i] = draws[i] + 1
    end
    values[r] = differences.scaled(figure, statistic(draws))
    if not values[r] then return nil end
  end
  local _, variance = statistics.moments(values)
  return variance * BLOCKS / (BLOCKS - 1) -- resampling so few blocks understates it by this much
end

local SCALARS = { error_rate = true, cache_hit_rate = true, slo_attainment = true }

---@param figure Figure
---@return boolean whether it follows from the requests of a block alone
local function can_resample(figure)
  if figure.path[1] == "metrics" then
    return figure.base ~= "session_time" and (figure.percent ~= nil or figure.stat == "mean")
  end
  return SCALARS[figure.base] or figure.path[1] == "throughput" and not figure.base:find("^peak")
end

---@class Resampled
---@field folder RunFolder
---@field summary table

---@param run Resampled
---@param pool SamplePool
---@return fun(figure: Figure): number?, string? the figure's variance, or why there is none
local function variances_of(run, pool)
  local blocks_by_selector = {}
  return function(figure)
    local requests = (figures.group(run.summary, figure) or run.summary).requests
    local count, selector = requests.sent + requests.unsent, figure.selector or ""
    if count < MIN_REQUESTS then return nil, ("an interval needs %d requests a run"):format(MIN_REQUESTS) end
    local blocks = blocks_by_selector[selector] or read_blocks(run.folder, pool, figure.tags or {}, count)
    blocks_by_selector[selector] = blocks
    local untagged = assert(figures.parse(figure.base .. (figure.stat and "." .. figure.stat or "")))
    local statistic = (figure.percent and percentile_statistic or mean_statistic)(blocks, untagged)
    local variance = resampled_variance(statistic, figure)
    return variance, not variance and "parts of a run have no finite value" or nil
  end
end

---@param run_a Resampled
---@param run_b Resampled
---@return Estimator
function M.estimator(run_a, run_b)
  local pool = samples.pool(BUDGET_BYTES)
  local variance_of_a, variance_of_b = variances_of(run_a, pool), variances_of(run_b, pool)
  return function(a, b, figure)
    if not can_resample(figure) then return nil, "an interval for this figure needs repeated runs" end
    local variance_a, why_a = variance_of_a(figure)
    local variance_b, why_b = variance_of_b(figure)
    if not variance_a or not variance_b then return nil, why_a or why_b end
    return { value = b[1] - a[1], standard_error = math.sqrt(variance_a + variance_b), freedom = BLOCKS - 1 }
  end
end

return M
