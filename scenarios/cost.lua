-- What a million tokens cost, by input length and concurrency, and the cheapest point that is fast enough.
--   benchlua sweep scenarios/cost.lua --over input=256,1024,4096 --over concurrency=1,8,64 -p price=2.5
-- A quick try:
--   benchlua sweep scenarios/cost.lua --over input=256,2048 --over concurrency=1,8 --mock --duration 2s
local bl = require("benchlua")

local input = bl.param("input", 1024, "tokens in each prompt")
local output = bl.param("output", 128, "tokens in each reply")
local price = bl.param("price", 2.5, "what the server costs an hour")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  load = { concurrency = 8, duration = "1m", warmup = { requests = 2 } },
  cost_per_hour = price,
  thresholds = { "tpot.p90 < 50ms" },
  mock = { prefill = "50us", slowdown = "2%" },
})
