-- The server figures that have one name and unit on every server, and the Prometheus metrics behind them.

---@class ServerReading one way to get a figure
---@field [1] string the Prometheus name
---@field where? table<string, string> only the series with these labels
---@field minus? string a metric to subtract
---@field over? string[] counters whose sum to divide by, for a share
---@field scale? number

---@class ServerFigure
---@field name string as in `server.NAME`
---@field title string
---@field definition string
---@field unit string "share" is from 0 to 1
---@field combine "sum"|"mean"|"max" over engines, GPUs and endpoints
---@field from ServerReading[] the first that the endpoint has is used

---@type ServerFigure[]
local list = {
  {
    name = "queue_length",
    title = "Queue length",
    definition = "Requests that wait inside the server.",
    unit = "requests",
    combine = "sum",
    from = {
      { "vllm:num_requests_waiting" },
      { "sglang:num_queue_reqs" },
      { "tgi_queue_size" },
      { "llamacpp:requests_deferred" },
      { "sglang:num_waiting_reqs" }, -- on /v1/loads
      { "lmdeploy:num_requests_waiting" },
      { "trtllm_num_requests_waiting" },
      { "nv_trt_llm_request_metrics", where = { request_type = "waiting" } },
      { "dynamo_frontend_queued_requests" }, -- all that have no token yet
    },
  },
  {
    name = "running_requests",
    title = "Running requests",
    definition = "Requests that the server is working on.",
    unit = "requests",
    combine = "sum",
    from = {
      { "vllm:num_requests_running" },
      { "sglang:num_running_reqs" },
      { "tgi_batch_current_size" },
      { "llamacpp:requests_processing" },
      { "lmdeploy:num_requests_running" },
      { "trtllm_num_requests_running" },
      { "nv_trt_llm_request_metrics", where = { request_type = "scheduled" } },
      { "dynamo_frontend_active_requests", minus = "dynamo_frontend_queued_requests" },
      { "dynamo_frontend_inflight_requests", minus = "dynamo_frontend_queued_requests" },
    },
  },
  {
    name = "kv_cache_usage",
    title = "KV-cache use",
    definition = "The share of the server's KV cache that is in use.",
    unit = "share",
    combine = "mean",
    from = {
      { "vllm:kv_cache_usage_perc" }, -- from 0 to 1, despite the name
      { "vllm:gpu_cache_usage_perc" },
      { "sglang:token_usage" },
      { "llamacpp:kv_cache_usage_ratio" },
      { "lmdeploy:gpu_cache_usage_perc" },
      { "trtllm_kv_cache_utilization" },
      { "nv_trt_llm_kv_cache_block_metrics", where = { kv_cache_block_type = "fraction" } },
    },
  },
  {
    name = "cache_hit_rate",
    title = "Prefix-cache hits",
    definition = "Prompt tokens that the server found in its cache, over those it looked up.",
    unit = "share",
    combine = "mean",
    from = {
      { "vllm:prefix_cache_hits_total", over = { "vllm:prefix_cache_queries_total" } },
      { "vllm:gpu_prefix_cache_hits_total", over = { "vllm:gpu_prefix_cache_queries_total" } },
      { "vllm:gpu_prefix_cache_hit_rate" },
      { "sglang:cached_tokens_total", over = { "sglang:prompt_tokens_total" } },
      { "sglang:cache_hit_rate" },
      {
        "llamacpp:prompt_tokens_cached_total",
        over = { "llamacpp:prompt_tokens_cached_total", "llamacpp:prompt_tokens_total" },
      },
      { "lmdeploy:cached_tokens_total", over = { "lmdeploy:prompt_tokens_total" } },
      { "lmdeploy:prefix_cache_hit_rate" },
      { "trtllm_prompt_cached_tokens_total", over = { "trtllm_prompt_tokens_total" } },
      { "trtllm_kv_cache_hit_rate" },
      { "dynamo_frontend_cached_tokens_sum", over = { "dynamo_frontend_input_sequence_tokens_sum" } },
    },
  },
  {
    name = "preemptions_per_s",
    title = "Preemptions",
    definition = "Running requests that the server set aside for lack of memory, each second.",
    unit = "1/s",
    combine = "sum",
    from = { { "vllm:num_preemptions_total" }, { "sglang:num_retracted_requests_total" } },
  },
  {
    name = "draft_acceptance_rate",
    title = "Speculative drafts accepted",
    definition = "Draft tokens that the model accepted, over those drafted.",
    unit = "share",
    combine = "mean",
    from = {
      { "vllm:spec_decode_num_accepted_tokens_total", over = { "vllm:spec_decode_num_draft_tokens_total" } },
    },
  },
  {
    name = "input_tokens_per_s",
    title = "Input tokens, by the server's count",
    definition = "Prompt tokens that the server counted, each second.",
    unit = "tokens/s",
    combine = "sum",
    from = {
      { "vllm:prompt_tokens_total" },
      { "sglang:prompt_tokens_total" },
      { "tgi_request_input_length_sum" },
      { "llamacpp:prompt_tokens_total" },
      { "lmdeploy:prompt_tokens_total" },
      { "trtllm_prompt_tokens_total" },
      { "nv_llm_input_token_len_sum" },
      { "dynamo_frontend_input_sequence_tokens_sum" },
    },
  },
  {
    name = "output_tokens_per_s",
    title = "Output tokens, by the server's count",
    definition = "Generated tokens that the server counted, each second.",
    unit = "tokens/s",
    combine = "sum",
    from = {
      { "vllm:generation_tokens_total" },
      { "sglang:generation_tokens_total" },
      { "tgi_request_generated_tokens_sum" },
      { "llamacpp:tokens_predicted_total" },
      { "lmdeploy:generation_tokens_total" },
      { "trtllm_generation_tokens_total" },
      { "nv_llm_output_token_len_sum" },
      { "dynamo_frontend_output_tokens_total" },
    },
  },
  {
    name = "gpu_power_w",
    title = "GPU power",
    definition = "Watts drawn by all the GPUs of one exporter.",
    unit = "W",
    combine = "sum",
    from = { { "DCGM_FI_DEV_BOARD_POWER_WATTS" }, { "DCGM_FI_DEV_POWER_USAGE" } },
  },
  {
    name = "gpu_energy_j_per_s",
    title = "GPU energy",
    definition = "Joules that all the GPUs of one exporter counted, each second.",
    unit = "W",
    combine = "sum",
    from = { { "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", scale = 0.001 } },
  },
  {
    name = "gpu_utilization",
    title = "GPU utilization",
    definition = "The share of time in which a kernel ran, averaged over the GPUs of one exporter.",
    unit = "share",
    combine = "mean",
    from = { { "DCGM_FI_DEV_GPU_UTIL_RATIO" }, { "DCGM_FI_DEV_GPU_UTIL", scale = 0.01 } },
  },
  {
    name = "gpu_memory_gb",
    title = "GPU memory in use",
    definition = "Gigabytes in use on all the GPUs of one exporter.",
    unit = "GB",
    combine = "sum",
    from = { { "DCGM_FI_DEV_FB_USED_BYTES", scale = 1e-9 }, { "DCGM_FI_DEV_FB_USED", scale = 2 ^ 20 / 1e9 } },
  },
  {
    name = "gpu_temperature_c",
    title = "Hottest GPU",
    definition = "The temperature of the hottest GPU of one exporter, in degrees Celsius.",
    unit = "°C",
    combine = "max",
    from = { { "DCGM_FI_DEV_GPU_TEMP_CELSIUS" }, { "DCGM_FI_DEV_GPU_TEMP" } },
  },
}

local M = { list = list }

---@type table<string, ServerFigure>
M.by_name = {}

-- Ray Serve, Aphrodite, ATOM and NIM publish vLLM's metrics under these prefixes.
local VLLM_PREFIXES = { "vllm:", "ray_vllm:", "aphrodite:", "atom:", "" }

---Each Prometheus name above, by every spelling of it. Routers and collectors write `_` for `:`.
---@type table<string, string>
M.metrics = {}

---@param name string
local function add_spellings(name)
  local vllm_suffix = name:match("^vllm:(.*)")
  for _, prefix in ipairs(vllm_suffix and VLLM_PREFIXES or { "" }) do
    local spelling = prefix .. (vllm_suffix or name)
    M.metrics[spelling], M.metrics[(spelling:gsub(":", "_"))] = name, name
  end
end

for _, figure in ipairs(list) do
  M.by_name[figure.name] = figure
  for _, reading in ipairs(figure.from) do
    add_spellings(reading[1])
    if reading.minus then add_spellings(reading.minus) end
    for _, name in ipairs(reading.over or {}) do
      add_spellings(name)
    end
  end
end

---@class ServerValue
---@field value number
---@field weight? number for a share, what it is a share of: tokens, engines or GPUs. Default: 1

---Takes the series of one endpoint together, and the endpoints of one run.
---@param name string a figure's, or any other, which adds up
---@param parts ServerValue[]
---@return number? value nil without parts
---@return number? weight of a share
function M.combine(name, parts)
  if #parts == 0 then return nil end
  local how = M.by_name[name] and M.by_name[name].combine
  local sum, weights, max = 0, 0, -math.huge
  for _, part in ipairs(parts) do
    local weight = how == "mean" and part.weight or 1
    sum, weights, max = sum + part.value * weight, weights + weight, math.max(max, part.value)
  end
  if how == "mean" then return sum / weights, weights end
  return how == "max" and max or sum
end

return M
