-- Replays a production trace: its arrival times, its lengths, and which prompts share which prefixes.
--   benchlua run scenarios/trace.lua --mock
-- With a public trace, which is downloaded once:  -p trace=mooncake-conversation --duration 10m
-- How much more traffic would fit:  benchlua search scenarios/trace.lua --over speed=0.5..8
local bl = require("benchlua")

local trace = bl.param("trace", "../datasets/trace.jsonl", "a file, or the name of a public trace")
local speed = bl.param("speed", 1, "2 replays it in half the time")

local is_file = trace:find("[./]")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.trace({ [is_file and "path" or "name"] = trace }),
  load = { arrivals = bl.arrivals.trace({ speed = speed }) },
  slo = { ttft = "2s", tpot = "100ms" },
  thresholds = { "slo_attainment >= 95%" },
  mock = { prefill = "50us" },
})
