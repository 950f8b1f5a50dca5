-- An observer that shows a run to Prometheus. Its counters go on through every point of a study.
local errors = require("benchlua.util.errors")
local prometheus = require("benchlua.util.prometheus")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local PUBLISH_EVERY_S = 1
local MAX_GROUPS, MAX_SERIES = 50, 50

-- Bucket bounds in milliseconds, about 1.5 times apart, from a fast token to the default timeout.
local BOUNDS_MS = {}
for _, decade in ipairs({ 1, 10, 100, 1000, 10000, 100000 }) do
  for _, step in ipairs({ 1, 1.5, 2, 3, 5, 7.5 }) do
    BOUNDS_MS[#BOUNDS_MS + 1] = decade * step
  end
end

local HISTOGRAMS = {
  { "ttft", "Time to the first token of successful requests." },
  { "itl", "Time between frames with content, in successful requests." },
  { "tpot", "Time per output token after the first, in successful requests." },
  { "e2el", "Time to the last token of successful requests." },
  { "wait", "Time from when a request was due until it was sent." },
}
local COUNTERS = {
  { "requests", "Requests that ended, by outcome." },
  { "errors", "Failed requests, by kind." },
  { "tokens", "Tokens of successful requests, by type." },
  { "quantity", "Amounts other than tokens in successful requests, by the name that the backend declares." },
  { "endings", "Requests that were sent, by how they ended." },
  { "unsound", "Successful requests whose figure is unsound, and left out of its histogram." },
}
local GAUGES = {
  { "running", "1 while load is being sent, 0 between the runs of a study." },
  { "requests_in_flight", "Requests sent and not yet ended." },
  { "requests_waiting", "Requests that wait in the client for the concurrency limit." },
  { "client_loop_gap_seconds", "The longest pause of the network thread in the last second." },
  { "client_memory_bytes", "The client's resident memory." },
}

---@class report.Buckets
---@field [integer] integer samples in each bucket alone; the last has no upper bound
---@field sum_ms number

---@param buckets report.Buckets
---@param value_ms number?
local function observe(buckets, value_ms)
  if not value_ms then return end
  local low, high = 1, #BOUNDS_MS + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if value_ms <= BOUNDS_MS[middle] then
      high = middle
    else
      low = middle + 1
    end
  end
  buckets[low], buckets.sum_ms = buckets[low] + 1, buckets.sum_ms + value_ms
end

---The figures of one workload in one phase.
---@param workload string
---@param phase string
---@return table
local function new_group(workload, phase)
  local name = text.printable(secrets.redact(workload))
  local group = {
    labels = prometheus.pair("workload", name) .. "," .. prometheus.pair("phase", phase),
    requests = { label = "outcome", counts = { ok = 0, failed = 0, cancelled = 0, unsent = 0 } },
    errors = { label = "kind", counts = {} },
    tokens = { label = "type", counts = { input = 0, output = 0, cached = 0 } },
    quantity = { label = "name", counts = {} },
    endings = { label = "ending", counts = {} },
    unsound = { label = "figure", second_label = "reason", counts = {} },
  }
  for _, histogram in ipairs(HISTOGRAMS) do
    local buckets = { sum_ms = 0 }
    for i = 1, #BOUNDS_MS + 1 do
      buckets[i] = 0
    end
    group[histogram[1]] = buckets
  end
  return group
end

---@param counter table
---@param key string the value of its label; a space parts it from that of a second one
---@param amount number?
local function count(counter, key, amount)
  if not counter.counts[key] then
    counter.size = (counter.size or 0) + 1
    if counter.size > MAX_SERIES then key = "other" end
  end
  counter.counts[key] = (counter.counts[key] or 0) + (amount or 0)
end

---@class report.Exposure
---@field private publish fun(page: string)
---@field private groups table[]
---@field private by_key table<string, table>
---@field private gauges table<string, number>
---@field private published_s? number
local Exposure = {}
Exposure.__index = Exposure

---@private
---@param record Record
---@return table
function Exposure:group_of(record)
  local workload = record.tags and record.tags.workload or "default"
  if #self.groups >= MAX_GROUPS and not self.by_key[record.phase .. workload] then workload = "(other)" end
  local key = record.phase .. workload
  if not self.by_key[key] then
    self.by_key[key] = new_group(workload, record.phase)
    table.insert(self.groups, self.by_key[key])
  end
  return self.by_key[key]
end

---@param seen Observation
function Exposure:request(seen)
  local record, outcome = seen.record, seen.outcome
  local group = self:group_of(record)
  count(group.requests, outcome, 1)
  if outcome == "failed" then count(group.errors, record.error and record.error.kind or "unknown", 1) end
  if seen.ending then count(group.endings, seen.ending, 1) end
  observe(group.wait, seen.wait_ms)
  if not record.ok then return end
  count(group.tokens, "input", record.input_tokens)
  count(group.tokens, "output", record.output_tokens)
  count(group.tokens, "cached", record.cached_tokens)
  for name, amount in pairs(record.quantities or {}) do
    count(group.quantity, name, amount)
  end
  for figure, reason in pairs(seen.unsound) do
    count(group.unsound, figure .. " " .. reason, 1)
  end
  for _, figure in ipairs({ "ttft", "tpot", "e2el" }) do
    if not seen.unsound[figure] then observe(group[figure], seen[figure .. "_ms"]) end
  end
  for i = 0, seen.unsound.itl and -1 or seen.gaps_ms.count - 1 do
    observe(group.itl, seen.gaps_ms.values[i])
  end
end

---@param event table
function Exposure:event(event)
  if event.type ~= "client" then return end
  self.gauges.client_loop_gap_seconds = event.loop_gap_max_ms and event.loop_gap_max_ms / 1000
  self.gauges.client_memory_bytes = event.rss_mb and event.rss_mb * 2 ^ 20
end

---@param lines string[]
---@param name string
---@param kind string
---@param help string
local function declare(lines, name, kind, help)
  lines[#lines + 1] = ("# HELP %s %s\n# TYPE %s %s"):format(name, help, name, kind)
end

---@param lines string[]
---@param name string
---@param labels string
---@param buckets report.Buckets
local function write_buckets(lines, name, labels, buckets)
  local total = 0
  for i, samples in ipairs(buckets) do
    total = total + samples
    local bound = BOUNDS_MS[i] and ("%g"):format(BOUNDS_MS[i] / 1000) or "+Inf"
    lines[#lines + 1] = ('%s_bucket{%s,le="%s"} %.0f'):format(name, labels, bound, total)
  end
  lines[#lines + 1] = ("%s_sum{%s} %.6f"):format(name, labels, buckets.sum_ms / 1000)
  lines[#lines + 1] = ("%s_count{%s} %.0f"):format(name, labels, total)
end

---@return string page in Prometheus's text format
function Exposure:page()
  local lines = {}
  for _, gauge in ipairs(GAUGES) do
    declare(lines, "benchlua_" .. gauge[1], "gauge", gauge[2])
    local value = self.gauges[gauge[1]]
    if value then lines[#lines + 1] = ("benchlua_%s %.12g"):format(gauge[1], value) end
  end
  for _, family in ipairs(COUNTERS) do
    local name = "benchlua_" .. family[1] .. "_total"
    declare(lines, name, "counter", family[2])
    for _, group in ipairs(self.groups) do
      local counter = group[family[1]]
      for _, key in ipairs(text.sorted_keys(counter.counts)) do
        local first, second = key:match(counter.second_label and "^(%S*) ?(.*)" or "(.*)")
        local label = prometheus.pair(counter.label, first)
          .. (second and "," .. prometheus.pair(counter.second_label, second) or "")
        lines[#lines + 1] = ("%s{%s,%s} %.15g"):format(name, group.labels, label, counter.counts[key])
      end
    end
  end
  for _, family in ipairs(HISTOGRAMS) do
    local name = "benchlua_" .. family[1] .. "_seconds"
    declare(lines, name, "histogram", family[2])
    for _, group in ipairs(self.groups) do
      write_buckets(lines, name, group.labels, group[family[1]])
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param progress report.Progress
function Exposure:tick(progress)
  local gauges = self.gauges
  gauges.running, gauges.requests_in_flight, gauges.requests_waiting = 1, progress.in_flight, progress.backlog
  if self.published_s and progress.now_s - self.published_s < PUBLISH_EVERY_S then return end
  self.published_s = progress.now_s
  self.publish(self:page())
end

---Ends one run; the next may follow.
function Exposure:close()
  self.gauges = { running = 0, requests_in_flight = 0, requests_waiting = 0 }
  self.published_s = nil
  self.publish(self:page())
end

local expose = {}

---@param publish fun(page: string) gets the page about once a second
---@return report.Exposure
function expose.new(publish)
  local exposure = setmetatable({ publish = publish, groups = {}, by_key = {} }, Exposure)
  exposure:close()
  return exposure
end

---@param address string PORT, :PORT, HOST:PORT or [IPV6]:PORT; without a host, loopback
---@return string host
---@return integer port
function expose.parse_address(address)
  local host, digits = address:match("^%[(.+)%]:(%d+)$")
  if not host then
    host, digits = (address:find(":") and address or ":" .. address):match("^([^:]*):(%d+)$")
  end
  local port = tonumber(digits)
  if not port or port > 65535 then
    errors.usage("--metrics-listen %s: write PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464", address)
  end
  return host == "" and "127.0.0.1" or host, port --[[@as integer]]
end

---@param address string
---@return report.Exposure observer
---@return string url
function expose.listen(address)
  local host, port = expose.parse_address(address)
  local listener, why = require("benchlua.native.expose").open(host, port)
  if not listener then
    errors.usage("--metrics-listen %s: %s; choose a free port on an address of this machine", address, why)
  end
  ---@cast listener -nil
  local url = ("http://%s:%d/metrics"):format(host:find(":") and "[" .. host .. "]" or host, listener.port)
  return expose.new(function(page)
    listener:publish(page)
  end), url
end

return expose
