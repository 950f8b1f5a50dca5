-- MLPerf Inference's latency limits at p99, under Poisson arrivals: -p limits=llama2-70b, and others.
-- Source: inference_rules.adoc of mlcommons/inference_policies. Its result is the highest rate that passes,
-- which `benchlua search --over rate` finds.
-- This is not an official result: the prompts are made up, and accuracy is not checked.
local bl = require("benchlua")

local LIMITS = { -- in milliseconds
  ["llama3.1-8b"] = { ttft = 2000, tpot = 100 },
  ["llama3.1-8b-interactive"] = { ttft = 500, tpot = 30 },
  ["llama2-70b"] = { ttft = 2000, tpot = 200 },
  ["llama2-70b-interactive"] = { ttft = 450, tpot = 40 },
  ["llama3.1-405b"] = { ttft = 6000, tpot = 175 },
  ["llama3.1-405b-interactive"] = { ttft = 4500, tpot = 80 },
  ["mixtral-8x7b"] = { ttft = 2000, tpot = 200 },
  ["deepseek-r1"] = { ttft = 2000, tpot = 80 },
  ["deepseek-r1-interactive"] = { ttft = 1500, tpot = 15 },
  ["gpt-oss-120b"] = { ttft = 3000, tpot = 80 },
  ["gpt-oss-120b-interactive"] = { ttft = 2000, tpot = 20 },
}
local name = bl.param("limits", "llama3.1-8b", "the benchmark whose limits apply")
local limits = LIMITS[name] or error("no such limits: `--preset mlperf --emit-scenario` lists them")
local input = bl.param("input", 1024, "tokens in each prompt")
local output = bl.param("output", 128, "tokens in each reply")
local rate = bl.param("rate", 1, "requests a second")

return bl.scenario({
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  load = {
    rate = rate,
    duration = "10m",
  },
  thresholds = { ("ttft.p99 <= %dms"):format(limits.ttft), ("tpot.p99 <= %dms"):format(limits.tpot) },
})
