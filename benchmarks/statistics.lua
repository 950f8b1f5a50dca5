-- How often `ab` and `search` are right, on simulated servers. From the top of the checkout, after
-- scripts/test:  build/tests/lua-host benchmarks/statistics.lua
package.path = "tests/?.lua;" .. package.path
local servers = require("support.simulated_servers")
local simulated = require("support.simulated_studies")

io.stdout:setvbuf("line")

local TRIALS, REQUESTS = 200, 300

print("| Command | Noise between runs | Equal: called different | Equal: failed | 15% slower: failed |")
print("| --- | --- | --- | --- | --- |")
for _, case in ipairs({ { "`ab`", simulated.ab }, { "`compare`, one run each", simulated.single_runs } }) do
  for _, run_noise in ipairs({ 0, 0.02, 0.03, 0.05 }) do
    local options = { requests = REQUESTS, run_noise = run_noise }
    local different, failed = simulated.count(case[2], TRIALS, options)
    options.slowdown = 0.15
    local _, found = simulated.count(case[2], TRIALS, options)
    print(("| %s | %g%% | %d | %d | %d |"):format(case[1], run_noise * 100, different, failed, found))
  end
end

local tally = servers.tally(TRIALS)
print(("\nOf %d searches with 100 requests a run:"):format(TRIALS))
print(("above the capacity by more than the precision: %d"):format(tally.too_high))
print(("the interval held the capacity: %d"):format(tally.held))
for _, rank in ipairs({ 1, TRIALS / 10, TRIALS / 2, TRIALS * 9 / 10, TRIALS }) do
  print(
    ("rank %3d: %.3f of the capacity; %d requests"):format(rank, tally.shares[rank], tally.requests[rank])
  )
end
