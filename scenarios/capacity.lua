-- The highest rate that meets a TTFT and TPOT SLO:
--   benchlua search scenarios/capacity.lua --over rate=1..100 --url http://localhost:8000
-- A quick try:
--   benchlua search scenarios/capacity.lua --over rate=10..160 --mock --requests 100 -p output=16
local bl = require("benchlua")

local input = bl.param("input", 512, "tokens in each prompt")
local output = bl.param("output", 128, "tokens in each reply")
local ttft = bl.param("ttft", "500ms", "limit on the time to the first token")
local tpot = bl.param("tpot", "50ms", "limit on the time for each later token")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  -- A p99 needs 459 requests or more. The search sets the rate.
  load = { rate = 5, requests = 500, warmup = { requests = 10 } },
  slo = { ttft = ttft, tpot = tpot },
  thresholds = { "ttft.p99 < " .. ttft, "tpot.p99 < " .. tpot },
  mock = { capacity = 8 },
})
