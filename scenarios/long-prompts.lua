-- Chat beside long documents on one server. Do the documents' prompts stall the chat?
--   benchlua run scenarios/long-prompts.lua --mock --duration 2s
local bl = require("benchlua")

local document = bl.param("document", 6000, "tokens in each long prompt")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  workloads = {
    chat = {
      dataset = bl.datasets.random({
        input_tokens = { min = 50, max = 300 },
        output_tokens = { min = 20, max = 60 },
      }),
      load = { rate = 10, duration = "1m" },
      slo = { ttft = "500ms", itl = "100ms" },
    },
    documents = {
      dataset = bl.datasets.random({ input_tokens = document, output_tokens = 8 }),
      load = { rate = 1.5, arrivals = bl.arrivals.constant(), duration = "1m" },
    },
  },
  mock = { step = "10ms", step_per_stream = "200us", prefill = "30us", batch_tokens = 8192 },
})
