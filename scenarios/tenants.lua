-- A chat tenant beside a noisy batch tenant. How many batch requests at once can the chat bear?
--   benchlua sweep scenarios/tenants.lua --over batch=1,8,32 --mock --duration 3s
local bl = require("benchlua")

local batch = bl.param("batch", 8, "requests that the batch tenant keeps open")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  workloads = {
    chat = {
      dataset = bl.datasets.random({ input_tokens = 256, output_tokens = 64 }),
      load = { rate = 5, duration = "2m" },
      slo = { ttft = "300ms", tpot = "50ms" },
    },
    batch = {
      dataset = bl.datasets.random({ input_tokens = 4096, output_tokens = 128 }),
      load = { concurrency = batch, duration = "2m" },
    },
  },
  thresholds = { "ttft{workload=chat}.p90 < 300ms" },
  mock = { capacity = 16 },
})
