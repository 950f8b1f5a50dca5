-- Recorded sessions as graphs. Expect: 3 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

return bl.scenario({
  target = { session_header = "X-Session-ID" },
  dataset = bl.datasets.agents({ path = "agents.jsonl", speed = 100, scale = 0.5, max_think = "10ms" }),
  session = bl.replay(),
  load = { arrivals = bl.arrivals.trace() },
  thresholds = { "ideal_cache_hit_rate > 20%" },
})
