-- What a prefix cache is worth: TTFT as more of each prompt is shared. Each point starts with an empty
-- cache, and fills it with one unmeasured request for each prefix.
--   benchlua sweep scenarios/prefix-cache.lua --over share=0,0.5,0.9 --mock -p requests=16
-- vLLM resets its cache only with VLLM_SERVER_DEV_MODE=1. For others, give --backend sglang, or
-- --backend llamacpp and start llama-server with --slot-save-path.
local bl = require("benchlua")

local share = bl.param("share", 0.5, "how much of each prompt is a shared prefix")
local prefixes = bl.param("prefixes", 4, "how many different prefixes there are")
local input = bl.param("input", 2048, "tokens in each prompt")
local requests = bl.param("requests", 200, "measured requests")

return bl.scenario({
  target = { url = "http://localhost:8000", backend = "vllm" },
  setup = function(ctx)
    ctx:reset_cache()
  end,
  dataset = bl.datasets.prefix({ share = share, groups = prefixes, input_tokens = input, output_tokens = 16 }),
  load = {
    concurrency = 4,
    stages = {
      { name = "fill", requests = prefixes, measure = false },
      { name = "warm", requests = requests },
    },
  },
  mock = { prefill = "100us" },
})
