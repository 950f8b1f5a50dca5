-- Reduces a metric's samples to the series that stand for different things. Counting a copy would multiply a figure.
local prometheus = require("benchlua.util.prometheus")
local text = require("benchlua.util.text")

local M = {}

---@class ServerSeries
---@field key string the same in every scrape
---@field labels table<string, string>
---@field value number
---@field rate? number of a counter, a second

---@class ServerMetric
---@field counter boolean
---@field series ServerSeries[]

-- Tensor, pipeline, expert and context parallelism spread one batch over several ranks, and each reports
-- all of it. A data-parallel rank has a batch of its own.
local SHARD_RANKS = { "^[tpec]p_rank$", "_[tpec]p_rank$", "^[dp]cp_rank$" }

---@param label string
---@return boolean
local function is_shard_rank(label)
  for _, pattern in ipairs(SHARD_RANKS) do
    if label:find(pattern) then return true end
  end
  return false
end

---@param name string the metric's
---@param labels table<string, string>
---@return string key which the copies of a series share
local function key_of(name, labels)
  -- DCGM repeats a GPU for each pod and MIG slice that shares it. Only memory is counted by slice.
  if labels.UUID and name:find("^DCGM_FI_DEV_") then
    return labels.UUID .. " " .. (name:find("_FB_") and labels.GPU_I_ID or "")
  end
  local parts = {}
  for _, label in ipairs(text.sorted_keys(labels)) do
    if not is_shard_rank(label) then parts[#parts + 1] = label .. '="' .. labels[label] .. '"' end
  end
  return table.concat(parts)
end

---@param metric prometheus.Metric
---@return ServerSeries[]
function M.distinct(metric)
  local all, totals, by_key = {}, {}, {}
  for _, sample in ipairs(metric.samples) do
    local labels = prometheus.labels(sample)
    local key = key_of(metric.name, labels)
    local series = by_key[key] or { key = key, labels = labels, value = sample.value }
    if not by_key[key] then
      by_key[key], all[#all + 1] = series, series
      totals[#totals + 1] = (labels.priority or "") == "" and series or nil
    end
    -- Copies differ only in how recently they were written.
    series.value = math.max(series.value, sample.value)
  end
  -- SGLang repeats a gauge for each priority, beside its total.
  local by_priority = metric.name:find("^sglang[:_]") and not metric.counter and #totals > 0
  return by_priority and totals or all
end

return M
