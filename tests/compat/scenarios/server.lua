-- `server` and `gpus`. With --mock, the server is not started. Expect: 2 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

return bl.scenario({
  server = {
    command = { "vllm", "serve", "model", "--port", "{port}", "--max-num-seqs", 8 },
    ready = "/v1/models",
    env = { VLLM_NO_USAGE_STATS = 1 },
    timeout = "5m",
  },
  gpus = 2,
  dataset = bl.datasets.random({ input_tokens = 16, output_tokens = 4 }),
  load = { concurrency = 1, requests = 2 },
  thresholds = { "output_tokens_per_s_per_gpu > 0", "total_tokens_per_s_per_gpu > 0" },
})
