-- A first look, in under a minute: short prompts from one user (the default).
local bl = require("benchlua")

local input = bl.param("input", 256, "tokens in each prompt")
local output = bl.param("output", 64, "tokens in each reply")
local concurrency = bl.param("concurrency", 1, "requests in flight")

return bl.scenario({
  -- Made-up prompts that no prefix cache has seen.
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  load = {
    concurrency = concurrency,
    -- The load ends at whichever of these two comes first.
    requests = 100 * concurrency,
    duration = "15s",
  },
})
