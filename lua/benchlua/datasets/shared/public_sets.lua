-- The public datasets that have a name.
local download = require("benchlua.net.download")
local hub = require("benchlua.net.hub")
local paths = require("benchlua.util.paths")

local M = {}

local AZURE = "https://raw.githubusercontent.com/Azure/AzurePublicDataset/master/data/AzureLLMInferenceTrace_"
local MOONCAKE = "https://raw.githubusercontent.com/kvcache-ai/Mooncake/main/FAST25-release/traces/"

M.PROMPTS = {
  sharegpt = hub.endpoint()
    .. "/datasets/anon8231489123/ShareGPT_Vicuna_unfiltered/resolve/main/ShareGPT_V3_unfiltered_cleaned_split.json",
  ["mt-bench"] = "https://raw.githubusercontent.com/lm-sys/FastChat/main/fastchat/llm_judge/data/mt_bench/question.jsonl",
}

M.TRACES = {
  ["azure-conv"] = AZURE .. "conv.csv",
  ["azure-code"] = AZURE .. "code.csv",
  burstgpt = "https://github.com/HPMLL/BurstGPT/releases/download/v1.1/BurstGPT_1.csv",
  ["mooncake-conversation"] = MOONCAKE .. "conversation_trace.jsonl",
  ["mooncake-toolagent"] = MOONCAKE .. "toolagent_trace.jsonl",
  ["mooncake-synthetic"] = MOONCAKE .. "synthetic_trace.jsonl",
}

---@param name string a key of PROMPTS or TRACES
---@return string path in the cache
function M.path(name)
  local url, mirror = M.PROMPTS[name] or M.TRACES[name], os.getenv("BENCHLUA_DATASET_MIRROR") or ""
  local file = name .. url:match("%.%w+$")
  if mirror ~= "" then url = mirror:gsub("/+$", "") .. "/" .. file end
  return download.url(url, paths.cache("datasets", file))
end

return M
