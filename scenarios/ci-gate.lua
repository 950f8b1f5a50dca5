-- A CI gate. Measure the last good build once, and keep baseline/summary.json in your repository:
--   benchlua run scenarios/ci-gate.lua --repeat 3 -p gate=false --out baseline
-- Then, on each change (exit 1: a regression; exit 4: the CI machine was too busy to tell):
--   benchlua run scenarios/ci-gate.lua --baseline baseline --junit benchlua.xml
local bl = require("benchlua")

local gate = bl.param("gate", true, "false to make the baseline")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.random({ input_tokens = 512, output_tokens = 64 }),
  -- A closed loop varies less from run to run than random arrivals do.
  load = { concurrency = 16, requests = 500, warmup = { requests = 16 } },
  thresholds = gate and {
    "ttft.p50 < 1.1 * baseline + 5ms",
    "tpot.p50 < 1.1 * baseline",
    "e2el.p99 < 1.25 * baseline",
    "output_tokens_per_s > 0.9 * baseline",
    "error_rate < 1%",
  } or {},
})
