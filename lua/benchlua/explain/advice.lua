-- What to try against each cause, in the server's own flags.
local M = {}

-- stylua: ignore
local SERVERS = {
  vllm = {
    name = "vLLM", sequences = "--max-num-seqs", chunk = "--max-num-batched-tokens",
    long_prompts = "--long-prefill-token-threshold", prefix_cache = "--enable-prefix-caching",
    kv_cache = "--gpu-memory-utilization, --kv-cache-dtype fp8", drafts = "--speculative-config",
  },
  sglang = {
    name = "SGLang", sequences = "--max-running-requests", chunk = "--chunked-prefill-size",
    prefix_cache = "no --disable-radix-cache", kv_cache = "--mem-fraction-static, --kv-cache-dtype",
    mixed_chunk = "--chunked-prefill-size with --enable-mixed-chunk", drafts = "--speculative-num-draft-tokens",
  },
  llamacpp = {
    name = "llama-server", sequences = "--parallel", chunk = "--batch-size", prefix_cache = "--cache-prompt",
    kv_cache = "--ctx-size",
  },
  ollama = { name = "Ollama", sequences = "OLLAMA_NUM_PARALLEL", chunk = "num_batch", kv_cache = "OLLAMA_KV_CACHE_TYPE" },
  tgi = {
    name = "TGI", sequences = "--max-batch-size", chunk = "--max-batch-prefill-tokens",
    kv_cache = "--max-batch-total-tokens",
  },
  tensorrt = {
    name = "TensorRT-LLM", sequences = "--max_batch_size", chunk = "--max_num_tokens",
    kv_cache = "--kv_cache_free_gpu_memory_fraction",
  },
  mock = {
    name = "the mock", sequences = "--mock-option capacity=N", chunk = "--mock-option batch-tokens=N",
    prefix_cache = "--mock-option cache-blocks=N", kv_cache = "--mock-option kv-tokens=N",
  },
}
-- Only SGLang needs a second flag to decode in the steps that hold a chunk.
for _, server in pairs(SERVERS) do
  server.mixed_chunk = server.mixed_chunk or server.chunk
end

-- By cause, or by cause and what sets this case apart. {NAME} stands for the server's flags.
local ADVICE = {
  queue = "Let more requests run at once{sequences} or, if the KV cache is full, give it more room{kv_cache}. "
    .. "Otherwise add a replica, or lower the load.",
  ["queue sequences"] = "Let more requests run at once{sequences}, add a replica, or lower the load.",
  ["queue kv_cache"] = "Give the KV cache more room{kv_cache}, add a replica, or lower the load.",
  ["queue prefill"] = "Add a replica, shorten the prompts, or lower the rate.",
  prefill = "Shorten the prompts, share their prefixes, or use larger prefill chunks{chunk}.",
  interference = "Use smaller prefill chunks{mixed_chunk}, or give long prompts a replica of their own.",
  ["interference ttft"] = "Send fewer prompts at once, add a replica, or cap a long prompt's part of a step{long_prompts}.",
  ["interference tpot"] = "Give long prompts a replica of their own, or run prefill on separate servers.",
  -- "alike": the prompts have about one length, so there are no long ones to set apart.
  ["interference alike"] = "Use smaller prefill chunks{mixed_chunk}, or run prefill on separate servers.",
  ["interference ttft alike"] = "Send fewer prompts at once, or add a replica.",
  ["interference tpot alike"] = "Add a replica, or run prefill on separate servers.",
  preemption = "Give the KV cache more room{kv_cache}, or run fewer requests at once{sequences}.",
  batch = "Send each replica fewer requests at once, or cap its batch{sequences}. Either costs throughput.",
  ["batch drafts"] = "Draft fewer tokens{drafts}, or send each replica fewer requests at once.",
  cache_miss = "Turn prefix caching on{prefix_cache}. If it is on, give the KV cache more room{kv_cache}, "
    .. "and send requests with one prefix to one replica.",
  ["cache_miss on"] = "Give the KV cache more room{kv_cache}, and send requests with one prefix to one replica.",
  replica = "Take the slow replica out, and compare its GPU, flags and other traffic with the rest.",
  network = "Run the client nearer to the server, or take tunnels and proxies out of the path.",
  buffering = "Turn off response buffering in the proxy (nginx: proxy_buffering off), or measure the server directly.",
  client = "Run the client on idle cores, make the scenario's Lua faster, or split the load with --workers.",
  ["client ttft_due"] = "Raise the load's concurrency, or lower its rate.",
  unknown = "Look at the server's log and at other clients' traffic. Its own timings would tell more "
    .. "(vLLM: --enable-per-request-metrics).",
  ["unknown told"] = "Look at the server's log, at its machine's load and at other clients' traffic.",
  ["unknown steady"] = "It takes a faster server or model, or a looser limit.",
}

---@param cause string
---@param case string? what sets this case apart
---@param ... string|false names that may tell the server: its backend, and the owner of its model
---@return string
function M.words(cause, case, ...)
  local server
  for _, name in ipairs({ ... }) do
    server = server or name and SERVERS[name:match("^%l*")]
  end
  local advice = ADVICE[("%s %s"):format(cause, case)] or ADVICE[cause]
  if server and not server.long_prompts and advice == ADVICE["interference ttft"] then
    advice = ADVICE["interference ttft alike"]
  end
  return (
    advice:gsub("{([%l_]+)}", function(setting)
      if not server then return (" (in vLLM, %s)"):format(SERVERS.vllm[setting]) end
      return server[setting] and (" (%s: %s)"):format(server.name, server[setting]) or ""
    end)
  )
end

return M
