-- InferenceX's fixed lengths: up to 8,192 tokens in and 1,024 out, in a closed loop.
-- Source: MODELS.md and benchmarks/benchmark_lib.sh of SemiAnalysis's InferenceX (formerly InferenceMAX).
-- This is not an official result. For its chart, add --gpus N --concurrency 4,8,16,32,64.
local bl = require("benchlua")

local input = bl.param("input", 8192, "tokens in the longest prompt")
local output = bl.param("output", 1024, "tokens in the longest reply")
local concurrency = bl.param("concurrency", 4, "requests in flight")

return bl.scenario({
  -- Lengths are drawn evenly from 80% to 100% of the longest.
  dataset = bl.datasets.random({
    input_tokens = { min = math.ceil(input * 0.8), max = input },
    output_tokens = { min = math.ceil(output * 0.8), max = output },
  }),
  load = {
    concurrency = concurrency,
    requests = 10 * concurrency,
    warmup = { requests = 2 * concurrency },
  },
})
