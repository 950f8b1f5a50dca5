-- A first benchmark:  benchlua run scenarios/hello.lua --mock
-- On a real server:   benchlua run scenarios/hello.lua --url http://localhost:8000
local bl = require("benchlua")

local input = bl.param("input", 256, "tokens in each prompt")
local output = bl.param("output", 32, "tokens in each reply")

return bl.scenario({
  target = { url = "http://localhost:8000", backend = "openai-chat" },
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  load = { rate = 20, duration = "3s", warmup = { requests = 4 } },
  slo = { ttft = "500ms", tpot = "50ms" },
})
