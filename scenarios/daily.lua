-- A day in a few minutes: a morning ramp, a spike at noon, and an evening decline. Read it by stage:
-- does the server hold the spike, and has it caught up by the afternoon?
--   benchlua run scenarios/daily.lua --mock -p hour=0.5
local bl = require("benchlua")

local hour = bl.param("hour", 20, "seconds that stand for one hour")
local peak = bl.param("peak", 20, "requests a second at the usual peak")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.random({
    input_tokens = { median = 400, sigma = 0.7, max = 3000 },
    output_tokens = 48,
  }),
  load = {
    stages = {
      { name = "night", duration = 3 * hour, rate = peak / 5 },
      { name = "morning", duration = 4 * hour, rate = { from = peak / 5, to = peak } },
      { name = "spike", duration = 1 * hour, rate = 4 * peak },
      { name = "afternoon", duration = 5 * hour, rate = peak },
      { name = "evening", duration = 4 * hour, rate = { from = peak, to = peak / 5 } },
    },
  },
  slo = { ttft = "500ms", tpot = "50ms" },
  thresholds = { "error_rate{stage=spike} < 1%", "ttft{stage=evening}.p90 < 500ms" },
  mock = { capacity = 12 },
})
