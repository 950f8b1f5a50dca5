-- Every figure that has a name: where a summary holds it, its unit, and what it means.
-- A row of DISTRIBUTIONS is all that a new figure needs if the Observation or the record has a field
-- named as the last part of its path.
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
---@field follows? string the figure that it is worked out from, and is unsound with
---@field quantity? boolean a backend declared it

-- stylua: ignore
local BY_TAG = {
  metrics = true, throughput = true, requests = true, tokens = true, quantities = true, sessions = true,
  error_rate = true, cache_hit_rate = true, ideal_cache_hit_rate = true, slo_attainment = true, duration_s = true,
}

---Each entry under its name, its path, and any other spelling.
---@type table<string, CatalogEntry>
M.by_spelling = {}
---@type string[]
M.names = {}

---@param list CatalogEntry[] gains the entry
---@param row table name, path, unit, better, definition
---@return CatalogEntry
function M.add(list, row)
  local name, path, unit, better, definition = unpack(row)
  local section = path:match("^[^.]*")
  local entry = {
    name = name,
    path = path,
    key = path:match("[^.]*$"),
    unit = unit,
    better = better ~= "" and better or nil,
    definition = definition,
    whole_run = not BY_TAG[section],
    distribution = list ~= M.SCALARS,
    follows = row.follows,
  }
  list[#list + 1], M.names[#M.names + 1] = entry, name
  M.by_spelling[name], M.by_spelling[path] = entry, entry
  if unit == "ms" then M.by_spelling[name .. "_ms"] = entry end
  return entry
end

---@param list CatalogEntry[]
---@param rows table[]
local function add_all(list, rows)
  for _, row in ipairs(rows) do
    M.add(list, row)
  end
end

---@type CatalogEntry[], CatalogEntry[], CatalogEntry[]
M.DISTRIBUTIONS, M.CLIENT_DISTRIBUTIONS, M.SCALARS = {}, {}, {}

-- stylua: ignore
add_all(M.DISTRIBUTIONS, {
  { "response_latency", "metrics.response_latency_ms", "ms", "lower",
    "From the end of the user's speech or text to the reply's first sound or text; negative if the reply began sooner." },
  { "transcript_lag", "metrics.transcript_lag_ms", "ms", "lower",
    "From the end of the user's speech to the last text of its transcript." },
  { "interrupt_latency", "metrics.interrupt_latency_ms", "ms", "lower",
    "From the user's interruption until the server ended its reply." },
  { "ttft", "metrics.ttft_ms", "ms", "lower",
    "From the request's first byte to the first text, reasoning or tool call; for sound, the first sample." },
  { "ttfa", "metrics.ttfa_ms", "ms", "lower",
    "From the request's first byte to the first content that is not reasoning." },
  { "tpot", "metrics.tpot_ms", "ms", "lower",
    "The time for each token after the first: a span of the reply over the tokens that one sequence made in it." },
  { "itl", "metrics.itl_ms", "ms", "lower", "From one frame with content to the next." },
  { "e2el", "metrics.e2el_ms", "ms", "lower", "From the request's first byte until the server stopped generating." },
  { "connect", "metrics.connect_ms", "ms", "lower", "Opening a new connection, TLS included." },
  { "upload", "metrics.upload_ms", "ms", "lower", "From the request's first byte to its last; part of ttft." },
  { "wait", "metrics.wait_ms", "ms", "lower",
    "From a request's scheduled time to its first byte: the client's queue, connecting and its lag." },
  { "ttft_due", "metrics.ttft_due_ms", "ms", "lower", "wait + ttft: what a user arriving on time feels.",
    follows = "ttft" },
  { "e2el_due", "metrics.e2el_due_ms", "ms", "lower", "wait + e2el: what a user arriving on time feels.",
    follows = "e2el" },
  { "cancelled_ttft", "metrics.cancelled_ttft_ms", "ms", "lower",
    "ttft of the requests that were cancelled after their first content." },
  { "session_time", "metrics.session_time_ms", "ms", "lower",
    "From when a successful session was due to its return." },
  { "input_tokens", "metrics.input_tokens", "tokens", "", "Tokens in one prompt." },
  { "output_tokens", "metrics.output_tokens", "tokens", "", "Tokens in one reply." },
  { "user_tokens_per_s", "metrics.user_tokens_per_s", "tokens/s", "higher",
    "1 / tpot: the speed at which one user sees a reply grow.", follows = "tpot" },
  { "rtf", "metrics.rtf", "", "lower",
    "Real-time factor: e2el over the length of the sound that was made or transcribed. Below 1 keeps up." },
  { "underrun", "metrics.underrun_ms", "ms", "lower",
    "The longest pause that a listener would hear in mid-reply, playing from the first sample on." },
  { "underrun_total", "metrics.underrun_total_ms", "ms", "lower",
    "All the pauses in one reply: how long a player would have to buffer to have none." },
})

-- stylua: ignore
add_all(M.CLIENT_DISTRIBUTIONS, {
  { "client.lag", "client.lag_ms", "ms", "lower",
    "How late the client sent, apart from its queue and connecting." },
  { "client.message_lag", "client.message_lag_ms", "ms", "lower", "How late the client sent a WebSocket message." },
  { "client.stamp_error", "client.stamp_error_ms", "ms", "lower",
    "The most by which any one timestamp of a request can be wrong." },
})

-- stylua: ignore
add_all(M.SCALARS, {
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
  { "ideal_cache_hit_rate", "ideal_cache_hit_rate", "share", "",
    "Of a replay: the share of input tokens that a cache without limit would have hit." },
  { "cache_hit_rate", "cache_hit_rate", "share", "higher", "Cached input tokens over input tokens." },
  { "cost_per_m_output", "cost_per_m_output", "", "lower",
    "The cost, by cost_per_hour or target.prices, over the millions of output tokens." },
  { "cost_per_m_total", "cost_per_m_total", "", "lower",
    "The cost, by cost_per_hour or target.prices, over the millions of input and output tokens." },
  { "cost", "cost", "", "lower", "What the measured requests cost, by cost_per_hour and target.prices." },
  { "energy.joules", "energy.joules", "J", "lower", "What the scraped GPUs used during duration_s." },
  { "energy.joules_per_output_token", "energy.joules_per_output_token", "J", "lower",
    "The GPUs' energy over the output tokens of successful requests." },
  { "energy.joules_per_request", "energy.joules_per_request", "J", "lower",
    "The GPUs' energy over the successful requests." },
  { "output_tokens_per_s_per_gpu", "output_tokens_per_s_per_gpu", "tokens/s", "higher",
    "output_tokens_per_s over the scenario's gpus." },
  { "total_tokens_per_s_per_gpu", "total_tokens_per_s_per_gpu", "tokens/s", "higher",
    "total_tokens_per_s over the scenario's gpus." },
  { "server_startup_s", "server_startup_s", "s", "lower", "From starting the scenario's server until it was ready." },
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
  { "load.served_per_s", "load.served.per_s", "/s", "higher",
    "The rate at which the server finished scheduled requests while they kept arriving." },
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
M.by_spelling.goodput = M.by_spelling.goodput_per_s

return M
