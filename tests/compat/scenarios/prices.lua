-- `target.prices`. Expect: 2 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

return bl.scenario({
  target = { prices = { input = 2, cached = 0.5, output = 8 } },
  dataset = bl.datasets.random({ input_tokens = 16, output_tokens = 4 }),
  load = { concurrency = 1, requests = 2 },
  thresholds = { "cost > 0", "cost_per_m_output > 8", "cost_per_m_output < 20" },
})
