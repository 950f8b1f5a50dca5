-- The server figures that have one name and unit on every server, and the Prometheus metrics behind them.

---@class ServerReading one way to get a figure
---@field [1] string the Prometheus name
---@field over? string a counter to divide by, for a share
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
    },
  },
  {
    name = "cache_hit_rate",
    title = "Prefix-cache hits",
    definition = "Prompt tokens that the server found in its cache, over those it looked up.",
    unit = "share",
    combine = "mean",
    from = {
      { "vllm:prefix_cache_hits_total", over = "vllm:prefix_cache_queries_total" },
      { "vllm:gpu_prefix_cache_hits_total", over = "vllm:gpu_prefix_cache_queries_total" },
      { "vllm:gpu_prefix_cache_hit_rate" },
      { "sglang:cached_tokens_total", over = "sglang:prompt_tokens_total" },
      { "sglang:cache_hit_rate" },
    },
  },
  {
    name = "preemptions_per_s",
    title = "Preemptions",
    definition = "Running requests that the server set aside for lack of memory, each second.",
    unit = "1/s",
    combine = "sum",
    from = { { "vllm:num_preemptions_total" } },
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

---@type table<string, ServerFigure>
local by_name = {}
---@type table<string, true> every Prometheus name above
local metrics = {}
for _, figure in ipairs(list) do
  by_name[figure.name] = figure
  for _, reading in ipairs(figure.from) do
    metrics[reading[1]] = true
    if reading.over then metrics[reading.over] = true end
  end
end

return { list = list, by_name = by_name, metrics = metrics }
