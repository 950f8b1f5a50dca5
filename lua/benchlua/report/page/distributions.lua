-- The two views of a latency's distribution, for one run or for several laid over each other.
local digest = require("benchlua.report.digest")
local estimate = require("benchlua.metrics.distribution").estimate
local lists = require("benchlua.util.lists")
local pace = require("benchlua.record.pace")

local BINS = 48
local STEPS_A_NINE = 20

---@class report.Sample
---@field label? string
---@field colour string
---@field histogram Histogram

local distributions = {}

distributions.NAMES = { "ttft", "tpot", "itl", "e2el" }

---Says on a latency's chart that the summary marks it as unsound.
---@param chart report.Chart?
---@param summary table
---@param name string
---@return report.Chart?
function distributions.flagged(chart, summary, name)
  local unsound = (summary.metrics[name .. "_ms"] or {}).unsound
  if chart and unsound then
    chart.title, chart.note = chart.title .. " (unsound)", pace.REASONS[unsound.reason]
  end
  return chart
end

---Edges that cover every sample: evenly spaced, or evenly in ratio where the range is wide.
---@param samples report.Sample[]
---@return number[] edges
---@return boolean log
local function edges_for(samples)
  local low, high, count = math.huge, 0, 0
  for _, sample in ipairs(samples) do
    local own, least, most = sample.histogram:range()
    low, high, count = math.min(low, least), math.max(high, most), math.max(count, own)
  end
  low, high = math.max(low, 0.001) * 0.97, math.max(high, 0.001) * 1.03
  local log, edges = high / low > 12, {}
  local bins = math.min(math.max(math.floor(2 * math.sqrt(count)), 12), BINS)
  for i = 0, bins do
    edges[i + 1] = log and low * (high / low) ^ (i / bins) or low + (high - low) * i / bins
  end
  return edges, log
end

---@param samples report.Sample[]
---@return report.Sample[]
local function with_values(samples)
  return lists.map(samples, function(sample)
    return sample.histogram:range() > 0 and sample
  end)
end

---@param name string
---@param samples report.Sample[]
---@param rules? table[]
---@return report.Chart?
function distributions.histogram(name, samples, rules)
  samples = with_values(samples)
  if #samples == 0 then return nil end
  local edges, log = edges_for(samples)
  local series = {}
  for i, sample in ipairs(samples) do
    local count, before = sample.histogram:range(), 0
    local points = { { edges[1] - (edges[2] - edges[1]) / 2, 0 } }
    for bin = 1, #edges - 1 do
      local below = sample.histogram:below(edges[bin + 1])
      points[bin + 1], before = { (edges[bin] + edges[bin + 1]) / 2, (below - before) / count }, below
    end
    points[#points + 1] = { edges[#edges] * 1.5 - edges[#edges - 1] / 2, 0 }
    series[i] =
      { label = sample.label or "share of samples", colour = sample.colour, style = "bins", points = points }
  end
  return {
    title = digest.title(name) .. " distribution",
    x = { unit = "ms", log = log, min = edges[1], max = edges[#edges] },
    y = { unit = "share" },
    series = series,
    rules = rules,
  }
end

---Each further nine of the percentile gets the same width, as far as the samples reach.
---@param name string
---@param samples report.Sample[]
---@return report.Chart?
function distributions.percentiles(name, samples)
  local series, widest = {}, 1
  for i, sample in ipairs(with_values(samples)) do
    local nines = math.min(math.max(math.log10((sample.histogram:range())), 1), 5)
    local points = {}
    for step = 0, math.floor(nines * STEPS_A_NINE) do
      local at = step / STEPS_A_NINE
      points[step + 1] = { at, estimate(sample.histogram, 100 * (1 - 10 ^ -at)) }
    end
    series[i] =
      { label = sample.label or digest.title(name), colour = sample.colour, style = "line", points = points }
    widest = math.max(widest, points[#points][1])
  end
  local x = { unit = "nines", min = 0, max = widest }
  return { title = digest.title(name) .. " by percentile", x = x, y = { unit = "ms" }, series = series }
end

return distributions
