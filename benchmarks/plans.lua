-- How often `plan` is right on simulated servers with 12 settings, and how much load it needs. From the top of the
-- checkout, after scripts/test:  build/tests/lua-host benchmarks/plans.lua
-- FIRST, SERVERS and TRIALS in the environment choose the servers, and the trials on each.
package.path = "tests/?.lua;" .. package.path
local simulated = require("support.simulated_plans")

io.stdout:setvbuf("line")

local FIRST = tonumber(os.getenv("FIRST")) or 101
local SERVERS, TRIALS = tonumber(os.getenv("SERVERS")) or 10, tonumber(os.getenv("TRIALS")) or 20
local TRUTH_REQUESTS = 40000

local function show(name, sum)
  print(
    ("| %s | %d | %d | %d | %.1f%% | %d | %.1f%% | %.2f | %.1f |"):format(
      name,
      sum.trials,
      sum.near_best,
      sum.held,
      100 * sum.all_held / 12 / sum.trials,
      sum.enough,
      100 * sum.width / sum.trials,
      sum.load_s / sum.full_s,
      sum.starts / sum.trials
    )
  )
end

print(
  "| Server | Trials | Within 5% of the best | Its interval held | All intervals held | Enough replicas | Width | Load time, of `search URL` on each setting | Starts |"
)
print("| --- | --- | --- | --- | --- | --- | --- | --- | --- |")
local total = {}
for number = FIRST, FIRST + SERVERS - 1 do
  local family, own = simulated.draw(number, TRUTH_REQUESTS), {}
  local full_s = simulated.full_search_s(family, number, { duration_s = 20 })
  for seed = 1, TRIALS do
    local trial = simulated.trial(family, 100 * number + seed)
    local best = trial.study.plans[1]
    trial.trials, trial.full_s, trial.width, trial.study = 1, full_s, best.high / best.low - 1, nil
    for key, value in pairs(trial) do
      value = tonumber(value) or value and 1 or 0
      own[key], total[key] = (own[key] or 0) + value, (total[key] or 0) + value
    end
  end
  show(number, own)
end
show("All", total)
