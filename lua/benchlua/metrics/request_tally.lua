-- Counts, tokens and latencies of one group of requests: the whole run, or those with some tag.
local catalog = require("benchlua.metrics.catalog")
local distribution = require("benchlua.metrics.distribution")
local json = require("benchlua.util.json")
local numbers = require("benchlua.metrics.numbers")
local quantities = require("benchlua.metrics.quantities")
local soundness = require("benchlua.metrics.soundness")
local tables = require("benchlua.util.tables")
local timeline = require("benchlua.native.timeline")

local ratio = numbers.ratio

local M = {}

local requests_shape = json.shape({ "sent", "ok", "failed", "cancelled", "unsent", "errors", "endings" })
local tokens_shape = json.shape({ "input", "output", "cached", "reasoning", "source", "per_chunk" })
local throughput_shape = json.shape({
  "requests_per_s",
  "output_tokens_per_s",
  "input_tokens_per_s",
  "total_tokens_per_s",
  "peak_output_tokens_per_s",
  "goodput_per_s",
})
local metric_keys = {}
for _, entry in ipairs(catalog.DISTRIBUTIONS) do
  metric_keys[#metric_keys + 1] = not entry.quantity and entry.key or nil
end
local metrics_shape = json.shape(metric_keys)

-- Straight code, which the JIT compiles far better than a loop over fields that come and go.
local add_figures = assert(
  load(
    "return function(seen, record, sets) local value "
      .. table
        .concat(metric_keys, " ")
        :gsub("%S+", 'value = seen.%0 or record.%0 if type(value) == "number" then sets.%0:add(value) end')
      .. " end",
    "=[benchlua/tally]"
  )
)()

-- Figures in which a request that never finished has no place, even as the slowest.
local UNRANKED = { connect_ms = true, upload_ms = true, cancelled_ttft_ms = true }

local TO_FIRST_TOKEN = { ttft_ms = true, ttfa_ms = true, ttft_due_ms = true }

-- A server may put anything in its finish reason.
local MAX_ENDINGS = 50

---@class RequestTally
---@field pool SamplePool
---@field sets table<string, Samples>
---@field soundness Soundness
---@field endings table<string, integer>
---@field output_by_time Timeline
---@field errors table<string, integer>
---@field sources table<string, integer> successful requests by the source of their token counts
---@field cached? integer nil until a server reports it
---@field ideal? integer what a cache without limit would have held of a replay's prompts
---@field reasoning? integer
---@field [string] number
local Tally = {}
Tally.__index = Tally

---@param pool SamplePool
---@return RequestTally
function M.new(pool)
  local sets = {}
  for _, key in ipairs(metric_keys) do
    sets[key] = pool:samples()
  end
  local tally = { pool = pool, sets = sets, output_by_time = timeline.new(), soundness = soundness.new() }
  tally.errors, tally.sources, tally.endings, tally.ending_count = {}, {}, {}, 0
  tally.ok, tally.failed, tally.cancelled, tally.unsent, tally.lost = 0, 0, 0, 0, 0
  tally.judged, tally.good, tally.gave_up, tally.gave_up_ms = 0, 0, 0, 0
  tally.input, tally.output, tally.streamed_output, tally.frames = 0, 0, 0, 0
  tally.first_due_s, tally.last_end_s = math.huge, -math.huge
  return setmetatable(tally, Tally)
end

---@param seen Observation
function Tally:add_samples(seen)
  local record, sets = seen.record, self.sets
  add_figures(seen, record, sets)
  sets.itl_ms:add_all(seen.gaps_ms)
  if seen.spoiled then self.soundness:add(seen.unsound) end
  for i = 1, record.quantities and #quantities.LIST or 0 do
    local name = quantities.LIST[i].name
    if record.quantities[name] then
      sets[name] = sets[name] or self.pool:samples()
      sets[name]:add(record.quantities[name])
    end
  end
end

---@param ending string
function Tally:add_ending(ending)
  if not self.endings[ending] then
    self.ending_count = self.ending_count + 1
    if self.ending_count > MAX_ENDINGS then ending = "other" end
  end
  self.endings[ending] = (self.endings[ending] or 0) + 1
end

---@param seen Observation
function Tally:add_tokens(seen)
  local record = seen.record
  local input, output, source = record.input_tokens, record.output_tokens, record.token_source
  self.input = self.input + (input or 0)
  if output then
    self.output = self.output + output
    seen:add_output_to(self.output_by_time)
    if record.ttft_ms then
      self.streamed_output, self.frames = self.streamed_output + output, self.frames + seen.gaps_ms.count + 1
    end
  end
  if record.cached_tokens then self.cached = (self.cached or 0) + record.cached_tokens end
  if record.node and input then
    self.ideal = (self.ideal or 0) + math.min(record.shared_tokens or 0, input)
  end
  if record.reasoning_tokens then self.reasoning = (self.reasoning or 0) + record.reasoning_tokens end
  if source then self.sources[source] = (self.sources[source] or 0) + 1 end
end

---@param seen Observation
function Tally:add(seen)
  local record = seen.record
  self.first_due_s = math.min(self.first_due_s, record.due_s)
  self.last_end_s = math.max(self.last_end_s, record.end_s, record.due_s)
  if seen.good ~= nil then self.judged = self.judged + 1 end
  if seen.good then self.good = self.good + 1 end
  if seen.lost then self.lost = self.lost + 1 end
  if seen.ending then self:add_ending(seen.ending) end
  if record.ok then
    self.ok = self.ok + 1
    self:add_samples(seen)
    self:add_tokens(seen)
  elseif record.unsent then
    self.unsent = self.unsent + 1
  elseif record.cancelled then
    self.cancelled = self.cancelled + 1
    if record.ttft_ms then self.sets.cancelled_ttft_ms:add(record.ttft_ms) end
    if seen.gave_up_ms then
      self.gave_up, self.gave_up_ms = self.gave_up + 1, self.gave_up_ms + seen.gave_up_ms
    end
  else
    local kind = record.error and record.error.kind or "unknown"
    self.failed, self.errors[kind] = self.failed + 1, (self.errors[kind] or 0) + 1
  end
end

---@return number? nil without requests
function Tally:duration_s()
  if self.first_due_s > self.last_end_s then return nil end
  return numbers.tidy(self.last_end_s - self.first_due_s)
end

---Users who wait longer than those who are served, and then leave, must not make a server look fast.
---@return integer count of them
function Tally:outwaited()
  local served = self.sets.ttft_ms:moments()
  return served.count > 0 and self.gave_up_ms >= self.gave_up * served.mean and self.gave_up or 0
end

---@param percents number[]
---@return table<string, Distribution>
function Tally:metrics(percents)
  local metrics = metrics_shape({})
  for key, set in pairs(self.sets) do
    local entry = catalog.by_spelling["metrics." .. key]
    local lost = (entry.better and not UNRANKED[key] and self.lost or 0)
      + (TO_FIRST_TOKEN[key] and self:outwaited() or 0)
    -- A lost request would have had as many gaps as any other.
    if key == "itl_ms" and self.ok > 0 then lost = math.ceil(lost * set:moments().count / self.ok) end
    metrics[key] = distribution.describe(set, percents, { count = lost, lowest = entry.better == "higher" })
    if metrics[key] then metrics[key].unsound = self.soundness:of(entry.follows or entry.name, self.ok) end
  end
  return metrics
end

---@param duration_s number?
---@return table
function Tally:throughput(duration_s)
  local mean = ratio(self.output, duration_s)
  return throughput_shape({
    requests_per_s = ratio(self.ok, duration_s),
    output_tokens_per_s = mean,
    input_tokens_per_s = ratio(self.input, duration_s),
    total_tokens_per_s = ratio(self.input + self.output, duration_s),
    -- A run shorter than a second fills no whole second.
    peak_output_tokens_per_s = mean and math.max(mean, numbers.tidy(self.output_by_time:peak_per_s()) or 0),
    goodput_per_s = self.judged > 0 and ratio(self.good, duration_s) or nil,
  })
end

---@return table
function Tally:tokens()
  local source = next(self.sources)
  return tokens_shape({
    input = self.input,
    output = self.output,
    cached = self.cached,
    reasoning = self.reasoning,
    source = source and next(self.sources, source) and "mixed" or source,
    per_chunk = ratio(self.streamed_output, self.frames),
  })
end

---@param percents number[]
---@param duration_s number? what rates are taken over
---@return table group the fields that a summary and each of its `by_tag` entries share
function Tally:describe(percents, duration_s)
  local sent = self.ok + self.failed + self.cancelled
  local group = {
    requests = requests_shape({
      sent = sent,
      ok = self.ok,
      failed = self.failed,
      cancelled = self.cancelled,
      unsent = self.unsent,
      errors = tables.copy(self.errors),
      endings = tables.copy(self.endings),
    }),
    duration_s = duration_s,
    error_rate = ratio(self.failed, sent),
    cache_hit_rate = ratio(self.cached, self.input),
    ideal_cache_hit_rate = ratio(self.ideal, self.input),
    slo_attainment = ratio(self.good, self.judged),
    tokens = self:tokens(),
    throughput = self:throughput(duration_s),
    metrics = self:metrics(percents),
    quantities = {},
  }
  for _, quantity in ipairs(quantities.LIST) do
    local total = (group.metrics[quantity.name] or {}).sum
    group.quantities[quantity.name] = total and { unit = quantity.unit, total = total }
    group.throughput[quantity.rate] = ratio(total, duration_s)
  end
  return group
end

return M
