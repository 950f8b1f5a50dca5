-- Recognises the flags that configure vLLM's in-process engine. Over HTTP they belong to the server, so
-- `latency` and `throughput` accept them and say so; any other unknown flag is still an error.
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local M = {}

---@param words string
---@return table<string, boolean>
local function set(words)
  return lists.set(text.split(words))
end

-- Every flag that starts with one of these and a dash.
local FAMILIES = set([[
  async cache-aware cpu cudagraph data-parallel dbo dcp disable distributed ec enable guided-decoding jit
  kda kv long-prefill mamba master max-num mm numa offload prefill rope safetensors scheduler sleep spec
  speculative tokenizer-pool video worker
]])

local NAMES = set([[
  aggregate-engine-logging allow-deprecated-quantization allowed-local-media-path allowed-media-domains
  block-size calculate-kv-scales checkpoint-prepare-on-startup code-revision collect-detailed-traces
  config-format convert cp-kv-cache-interleave-size cuda-graph-sizes custom-histogram-buckets
  decode-context-parallel-size default-mm-loras device device-ids device-memory-utilization download-dir
  dp-sync-interval dtype elastic-ep-max-dp-size encoder-cache-size enforce-eager expert-placement-strategy
  fail-on-environ-validation fully-sharded-loras gpu-memory-utilization hf-config-path
  hf-enable-torch-compile hf-overrides hf-token ignore-patterns interleave-mm-strings io-processor-plugin
  ir-op-priority language-model-only limit-mm-per-prompt load-format log-level logits-processor-pattern
  logits-processors logprobs-mode lora-dtype lora-extra-vocab-size lora-split-k-reduction
  lora-target-modules masked-token-ids max-async-kv-loads-per-step max-cpu-loras
  max-cudagraph-capture-size max-expert-lora-rank max-logprobs max-long-partial-prefills
  max-lora-cls-labels max-lora-rank max-loras max-model-len max-parallel-loading-workers
  max-seq-len-to-capture media-io-kwargs model-class-overrides model-impl monokernel multi-step-stream-outputs
  ngram-prompt-lookup-max ngram-prompt-lookup-min nnodes node-rank num-gpu-blocks-override
  num-lookahead-slots num-scheduler-steps num-speculative-tokens optimization-level otlp-traces-endpoint
  per-request-spec-decode-metrics performance-mode pipeline-parallel-size pp-microbatch-min-tokens
  preemption-mode prefix-cache-retention-interval prefix-caching-hash-algo prefix-match-unit
  prequeue-requests pt-load-map-location quantization quantization-param-path ray-workers-use-nsight
  reasoning-parser reasoning-parser-plugin renderer-num-workers replayssm-buffer-len return-sampling-mask
  revision runner scheduling-policy show-hidden-metrics-for-version shuffle-safetensors-files
  shutdown-timeout skip-mm-profiling specialize-active-lora stream-interval swa-bounded-replay swap-space
  task tensor-parallel-size tokenizer-revision ubatch-size use-fp64-gumbel use-replayssm use-tqdm-on-load
  use-v2-block-manager watermark
]])

local SHORT = set("q pp n r tp dcp pcp dp dpn dpr dpl dpa dpp dpb dph dpe dpm ep sc dc cc ac O O0 O1 O2 O3")

---@param flag string with its dashes
---@return boolean
function M.has(flag)
  local name = flag:match("^%-%-no%-(.*)") or flag:match("^%-%-(.*)")
  if not name then return SHORT[flag:sub(2)] == true end
  for dash in name:gmatch("()%-") do
    if FAMILIES[name:sub(1, dash - 1)] then return true end
  end
  return NAMES[name] or name:find(".%-config$") ~= nil or name:find(".%-backend$") ~= nil
end

return M
