-- Artificial Analysis's API test, one request at a time: -p shape=100, 1k, 10k or 100k.
-- Source: artificialanalysis.ai/methodology/performance-benchmarking. Its parallel test is --concurrency 10.
-- This is not an official result: theirs are medians over 72 hours, with prompts of their own.
local bl = require("benchlua")

local SHAPES = {
  ["100"] = { input = 100, output = 300 },
  ["1k"] = { input = 1000, output = 1000 },
  ["10k"] = { input = 10000, output = 1500 },
  ["100k"] = { input = 100000, output = 2000 },
}
local name = bl.param("shape", "1k", "100, 1k, 10k or 100k")
local shape = SHAPES[name] or error("the shape must be 100, 1k, 10k or 100k")
local input = bl.param("input", shape.input, "tokens in each prompt")
local output = bl.param("output", shape.output, "tokens in each reply")
local concurrency = bl.param("concurrency", 1, "requests in flight")

return bl.scenario({
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output }),
  load = {
    concurrency = concurrency,
    requests = 8 * concurrency,
  },
})
