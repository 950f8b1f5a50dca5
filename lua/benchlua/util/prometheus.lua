-- Reads and writes Prometheus's text format (0.0.4; the common subset of OpenMetrics reads too).
-- Reading takes time and memory in proportion to its input, whatever the input holds.
local prometheus = {}

prometheus.MAX_BYTES = 8 * 1024 * 1024
prometheus.MAX_SAMPLES = 50000

local NAME = "[%a_:][%w_:]*"
local QUOTE, CLOSE, OPEN, HASH = ('"}{#'):byte(1, 4)

---@class prometheus.Sample
---@field labels string the text between the braces, which identifies a series
---@field value number finite

---@class prometheus.Metric
---@field name string
---@field counter boolean it only grows: a counter, or the sum or count of a histogram or summary
---@field samples prometheus.Sample[]

---The position of the brace that ends a label set, skipping any inside quoted values.
---@param line string
---@param at integer
---@return integer?
local function labels_end(line, at)
  local quoted = false
  while true do
    local found = line:find(quoted and '["\\]' or '["}]', at)
    local byte = found and line:byte(found)
    if not found or byte == CLOSE then return found end
    if byte == QUOTE then quoted = not quoted end
    at = found + (byte == QUOTE and 1 or 2)
  end
end

---@param line string
---@param at integer just past the metric's name
---@return prometheus.Sample? sample nil for a broken line, NaN or an infinity
local function read_sample(line, at)
  local labels = ""
  local start = line:match("^[ \t]*()", at)
  if line:byte(start) == OPEN then
    local close = labels_end(line, start + 1)
    if not close then return nil end
    labels, start = line:sub(start + 1, close - 1), close + 1
  elseif start == at then
    return nil
  end
  local word = line:match("^[ \t]*(%S*)", start)
  local value = not word:find("[^%d.eE+-]") and tonumber(word)
  if not value or math.abs(value) == math.huge then return nil end
  return { labels = labels, value = value }
end

---@param name string
---@param types table<string, string>
---@return boolean
local function is_counter(name, types)
  local declared = types[name]
  if declared == "counter" or declared == "gauge" then return declared == "counter" end
  local suffix = name:sub(-6)
  if suffix == "_total" then return true end
  local family = suffix == "_count" and name:sub(1, -7) or name:sub(-4) == "_sum" and name:sub(1, -5)
  return types[family] == "histogram" or types[family] == "summary"
end

---Parses a scrape. Lines that make no sense are skipped, as are histogram buckets.
---@param body string
---@param wanted? fun(name: string): any which metrics to keep; default: all
---@return table<string, prometheus.Metric>? metrics by name; nil if this is no Prometheus text
---@return string? why
function prometheus.parse(body, wanted)
  if #body > prometheus.MAX_BYTES then return nil, "the reply is over 8 MiB" end
  local metrics, types, kept, recognised = {}, {}, 0, not body:find("%S")
  for line in body:gmatch("[^\r\n]+") do
    local name, after = line:match("^[ \t]*(" .. NAME .. ")()")
    if name then
      local keep = name:sub(-7) ~= "_bucket" and (not wanted or wanted(name))
      local sample = (keep or not recognised) and read_sample(line, after)
      recognised = recognised or sample
      if keep and sample then
        kept = kept + 1
        metrics[name] = metrics[name] or { name = name, samples = {} }
        table.insert(metrics[name].samples, sample)
      end
    elseif line:byte() == HASH then
      local family, kind = line:match("^# TYPE (%S+) (%l+)")
      if family then
        types[family], recognised, kept = kind, true, kept + 1
      end
    end
    if kept > prometheus.MAX_SAMPLES then return nil, "the reply has over 50,000 series" end
  end
  if not recognised then return nil, "the reply is not in Prometheus's text format" end
  for name, metric in pairs(metrics) do
    metric.counter = is_counter(name, types)
  end
  return metrics
end

---@param sample prometheus.Sample
---@return table<string, string> labels by name; a value keeps its escapes, in another spelling
function prometheus.labels(sample)
  local labels, plain = {}, sample.labels:gsub("\\.", { ['\\"'] = "\\'" })
  for name, value in plain:gmatch('%f[%w_]([%w_]+)%s*=%s*"([^"]*)"?') do
    labels[name] = value
  end
  return labels
end

local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }

---@param name string
---@param value string valid UTF-8
---@return string pair such as `name="value"`
function prometheus.pair(name, value)
  return ('%s="%s"'):format(name, (value:gsub('[\\"\n]', ESCAPES)))
end

return prometheus
