-- Result files of `vllm bench serve`, read as summaries that hold only what the file does.
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")

local M = {}

local RATES = {
  requests_per_s = "request_throughput",
  output_tokens_per_s = "output_throughput",
  total_tokens_per_s = "total_token_throughput",
  goodput_per_s = "request_goodput",
}

---@param value any
---@return number?
local function number(value)
  return type(value) == "number" and value >= 0 and value < math.huge and value or nil
end

---@param result table
---@return table<string, table> metrics
local function metrics_of(result)
  local metrics = {}
  for key, value in pairs(result) do
    local stat, name = tostring(key):match("^([%w.]+)_(%w+_ms)$")
    if stat and number(value) then
      metrics[name] = metrics[name] or { count = result.completed }
      metrics[name][stat == "median" and "p50" or stat] = value
    end
  end
  local tpot = (metrics.tpot_ms or {}).p50
  metrics.user_tokens_per_s = tpot
      and tpot > 0
      and { count = result.completed, p50 = numbers.ratio(1000, tpot) }
    or nil
  return metrics
end

---@param result table
---@return table summary
local function summary_of(result)
  local ok, throughput = result.completed, {}
  local failed = number(result.failed) or math.max(0, (number(result.num_prompts) or ok) - ok)
  for ours, theirs in pairs(RATES) do
    throughput[ours] = number(result[theirs])
  end
  local model = type(result.model_id) == "string" and result.model_id or nil
  local date = { tostring(result.date):match("^(%d%d%d%d)(%d%d)(%d%d)%-(%d%d)(%d%d)(%d%d)$") }
  return {
    made_by = "vllm bench serve",
    name = model or "vllm bench serve",
    started_at = date[1] and ("%s-%s-%sT%s:%s:%sZ"):format(unpack(date)),
    mock = false,
    complete = true,
    verdict = { valid = true, reasons = json.array({}) },
    thresholds = json.array({}),
    warnings = json.array({}),
    requests = { sent = ok + failed, ok = ok, failed = failed, unsent = 0 },
    error_rate = numbers.ratio(failed, ok + failed),
    duration_s = number(result.duration),
    load = { asked_per_s = number(result.request_rate), concurrency = number(result.max_concurrency) },
    tokens = {
      input = number(result.total_input_tokens) or 0,
      output = number(result.total_output_tokens) or 0,
    },
    throughput = throughput,
    metrics = metrics_of(result),
    targets = { default = { model = model } },
  }
end

---One result, a list of them as `vllm bench sweep` writes, or one a line as --append-result does.
---@param path string
---@return table[]? summaries nil if the file holds no such results
function M.read(path)
  if (fs.stat(path) or {}).kind ~= "file" then return nil end
  local content = fs.read_text(path) or ""
  if not content:find('"request_throughput"', 1, true) then return nil end
  -- Python writes these two words for numbers that JSON lacks.
  content = content:gsub(":%s*%-?Infinity", ": null"):gsub(":%s*NaN", ": null")
  local whole, summaries = json.decode(content), {}
  local results = type(whole) == "table" and (whole[1] and whole or { whole }) or {}
  for line in (whole and "" or content):gmatch("[^\n]*%S[^\n]*") do
    results[#results + 1] = json.decode(line)
    if not results[1] then return nil end
  end
  for i, result in ipairs(results) do
    if not (type(result) == "table" and number(result.completed) and number(result.request_throughput)) then
      return nil
    end
    summaries[i] = summary_of(result)
  end
  return summaries[1] and summaries
end

return M
