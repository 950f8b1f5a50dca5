-- Figures that count from when a WebSocket message left, not from the start of its request.
-- A backend names one in the message's `starts`.
local M = {}

---@class Stopwatch
---@field name string as in a slo
---@field key string its field in a record
---@field stops "first_content"|"last_content"|"finish"

---@type Stopwatch[]
M.LIST = {
  { name = "response_latency", key = "response_latency_ms", stops = "first_content" },
  { name = "transcript_lag", key = "transcript_lag_ms", stops = "last_content" },
  { name = "interrupt_latency", key = "interrupt_latency_ms", stops = "finish" },
}

---@type string[], table<string, integer> their names, and their places by name
M.NAMES, M.NUMBERS = {}, {}
for number, stopwatch in ipairs(M.LIST) do
  M.NAMES[number], M.NUMBERS[stopwatch.name] = stopwatch.name, number
end

---Gives a success's times to histograms, which take no negative value.
---@param seen Observation
---@param histograms table<string, Histogram> by the stopwatches' names
function M.add_to(seen, histograms)
  if not (seen.response_latency_ms or seen.transcript_lag_ms or seen.interrupt_latency_ms) then return end
  for i = 1, #M.LIST do
    local stopwatch = M.LIST[i]
    if seen[stopwatch.key] then histograms[stopwatch.name]:add(math.max(0, seen[stopwatch.key])) end
  end
end

return M
