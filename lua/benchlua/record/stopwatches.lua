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

---@type table<string, integer> places in the list
M.NUMBERS = {}
for number, stopwatch in ipairs(M.LIST) do
  M.NUMBERS[stopwatch.name] = number
end

return M
