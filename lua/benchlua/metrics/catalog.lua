-- Every figure that has a name: where a summary holds it, its unit, and what it means.
local M = {}

---@class CatalogEntry
---@field name string
---@field path string its place in a summary, with dots
---@field key string the last part of the path
---@field unit string "ms", "s", "share", "/s", "tokens/s", "tokens", or "" for a plain number
---@field better? "lower"|"higher"
---@field definition string
---@field whole_run boolean it is not broken down by tag
---@field distribution boolean it has a mean and percentiles

local BY_TAG = { "metrics", "throughput", "requests", "tokens", "sessions" }
local ALSO_BY_TAG = { error_rate = true, cache_hit_rate = true, slo_attainment = true, duration_s = true }

---@param distribution boolean
---@param rows string[][] name, path, unit, better, definition
---@return CatalogEntry[]
local function entries(distribution, rows)
  local list = {}
  for i, row in ipairs(rows) do
    local path = row[2]
    local by_tag = ALSO_BY_TAG[path]
    for _, section in ipairs(BY_TAG) do
      by_tag = by_tag or path:match("^[^.]*") == section
    end
    list[i] = {
      name = row[1],
      path = path,
      key = path:match("[^.]*$"),
      unit = row[3],
      better = row[4] ~= "" and row[4] or nil,
      definition = row[5],
      whole_run = not by_tag,
      distribution = distribution,
    }
  end
  return list
end

-- stylua: ignore
M.DISTRIBUTIONS = entries(true, {
  { "ttft", "metrics.ttft_ms", "ms", "lower",
    "From the request's first byte to the first text, reasoning or tool-call content." },
  { "ttfa", "metrics.ttfa_ms", "ms", "lower",
    "From the request's first byte to the first content that is not reasoning." },
  { "tpot", "metrics.tpot_ms", "ms", "lower",
    "(e2el - ttft) / (output tokens - 1), for each reply of two tokens or more." },
  { "itl", "metrics.itl_ms", "ms", "lower", "From one frame with content to the next." },
  { "e2el", "metrics.e2el_ms", "ms", "lower", "From the request's first byte to its last content." },
  { "connect", "metrics.connect_ms", "ms", "lower", "Opening a new connection, TLS included." },
  { "wait", "metrics.wait_ms", "ms", "lower",
    "From when a request was due to its first byte: slot wait, connecting and the client's lag." },
  { "ttft_due", "metrics.ttft_due_ms", "ms", "lower", "wait + ttft: what a user arriving on time feels." },
  { "e2el_due", "metrics.e2el_due_ms", "ms", "lower", "wait + e2el: what a user arriving on time feels." },
  { "cancelled_ttft", "metrics.cancelled_ttft_ms", "ms", "lower",
    "ttft of the requests that were cancelled after their first content." },
  { "session_time", "metrics.session_time_ms", "ms", "lower",
    "From when a successful session was due to its return." },
  { "input_tokens", "metrics.input_tokens", "tokens", "", "Tokens in one prompt." },
  { "output_tokens", "metrics.output_tokens", "tokens", "", "Tokens in one reply." },
  { "user_tokens_per_s", "metrics.user_tokens_per_s", "tokens/s", "higher",
    "1 / tpot: the speed at which one user sees a reply grow." },
})

-- stylua: ignore
M.CLIENT_DISTRIBUTIONS = entries(true, {
  { "client.lag", "client.lag_ms", "ms", "lower",
    "How late the client sent, apart from slot waits and connecting." },
  { "client.stamp_error", "client.stamp_error_ms", "ms", "lower",
    "The most by which any one timestamp of a request can be wrong." },
})

-- stylua: ignore
M.SCALARS = entries(false, {
  { "requests_per_s", "throughput.requests_per_s", "/s", "higher", "Successful requests over duration_s." },
  { "output_tokens_per_s", "throughput.output_tokens_per_s", "tokens/s", "higher",
    "Output tokens of successful requests over duration_s." },
  { "input_tokens_per_s", "throughput.input_tokens_per_s", "tokens/s", "higher",
    "Input tokens of successful requests over duration_s." },
  { "total_tokens_per_s", "throughput.total_tokens_per_s", "tokens/s", "higher",
    "Input and output tokens of successful requests over duration_s." },
  { "peak_output_tokens_per_s", "throughput.peak_output_tokens_per_s", "tokens/s", "higher",
    "The most output tokens in any one second." },
  { "goodput_per_s", "throughput.goodput_per_s", "/s", "higher",
    "Requests that succeeded within their slo, over duration_s." },
  { "slo_attainment", "slo_attainment", "share", "higher",
    "Requests that succeeded within their slo, over all that were due and not cancelled." },
  { "error_rate", "error_rate", "share", "lower", "Failed requests over sent requests." },
  { "cache_hit_rate", "cache_hit_rate", "share", "higher", "Cached input tokens over input tokens." },
  { "cost_per_m_output", "cost_per_m_output", "", "lower", "cost_per_hour for a million output tokens." },
  { "cost_per_m_total", "cost_per_m_total", "", "lower",
    "cost_per_hour for a million input and output tokens." },
  { "peak_concurrency", "peak_concurrency", "", "", "The most measured requests in flight at once." },
  { "duration_s", "duration_s", "s", "lower",
    "From the first measured request's due time to the last one's end." },
  { "steady.requests_per_s", "steady.requests_per_s", "/s", "higher",
    "Successful requests that ended between the end of warm-up and the last arrival, each second." },
  { "steady.output_tokens_per_s", "steady.output_tokens_per_s", "tokens/s", "higher",
    "Output tokens that came between the end of warm-up and the last arrival, each second." },
  { "steady.input_tokens_per_s", "steady.input_tokens_per_s", "tokens/s", "higher",
    "Input tokens whose reply began between the end of warm-up and the last arrival, each second." },
  { "steady.total_tokens_per_s", "steady.total_tokens_per_s", "tokens/s", "higher",
    "The steady input and output rates together." },
  { "steady.goodput_per_s", "steady.goodput_per_s", "/s", "higher",
    "The steady request rate, counting only requests within their slo." },
  { "load.asked_per_s", "load.asked_per_s", "/s", "", "The mean arrival rate that the scenario asks for." },
  { "load.achieved_per_s", "load.achieved_per_s", "/s", "", "The rate at which scheduled arrivals were sent." },
  { "requests.sent", "requests.sent", "", "", "ok + failed + cancelled." },
  { "requests.ok", "requests.ok", "", "higher", "Requests that succeeded." },
  { "requests.failed", "requests.failed", "", "lower", "Requests that failed, of any kind." },
  { "requests.cancelled", "requests.cancelled", "", "", "Requests on which the client hung up." },
  { "requests.unsent", "requests.unsent", "", "lower", "Arrivals past the limit of requests in flight." },
  { "tokens.input", "tokens.input", "tokens", "", "Input tokens of successful requests." },
  { "tokens.output", "tokens.output", "tokens", "", "Output tokens of successful requests." },
  { "tokens.cached", "tokens.cached", "tokens", "", "Input tokens that the server took from its cache." },
  { "tokens.reasoning", "tokens.reasoning", "tokens", "", "Output tokens that were reasoning." },
  { "sessions.ok", "sessions.ok", "", "higher", "Sessions that returned without failing." },
  { "sessions.failed", "sessions.failed", "", "lower", "Sessions that failed." },
  { "sessions.error_rate", "sessions.error_rate", "share", "lower", "Failed sessions over started ones." },
})

return M
