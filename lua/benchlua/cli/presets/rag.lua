-- Questions with about 4,000 tokens of retrieved text, behind shared instructions.
-- The lengths are benchlua's own choice, not a standard.
local bl = require("benchlua")

local input = bl.param("input", 4000, "tokens in each prompt: the mean")
local output = bl.param("output", 250, "tokens in each reply")
local concurrency = bl.param("concurrency", 8, "requests in flight")

return bl.scenario({
  dataset = bl.datasets.random({
    input_tokens = { min = math.ceil(input * 0.75), max = math.ceil(input * 1.25) },
    prefix_tokens = math.floor(input / 10),
    output_tokens = output,
  }),
  load = {
    concurrency = concurrency,
    duration = "1m",
  },
  slo = { ttft = "2s", tpot = "50ms" },
})
