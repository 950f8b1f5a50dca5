-- How often `ab` and `search` are right, on a simulated queue. From the top of the checkout, after
-- scripts/test:  build/tests/lua-host benchmarks/statistics.lua
package.path = "tests/?.lua;" .. package.path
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

print("\n| Arrivals | Requests a run | Median answer | Lowest | Highest | Within 5% of the capacity |")
print("| --- | --- | --- | --- | --- | --- |")
for _, case in ipairs({ { 500, true }, { 500, false }, { 3000, false } }) do
  local answers, within = {}, 0
  for trial = 1, case[2] and 1 or 50 do
    answers[trial] =
      simulated.search({ seed = 2 * trial, requests = case[1], even = case[2] }).study.best.value
    within = within + (math.abs(answers[trial] / simulated.CAPACITY - 1) <= 0.05 and 1 or 0)
  end
  table.sort(answers)
  print(
    ("| %s | %d | %g/s | %g/s | %g/s | %d of %d |"):format(
      case[2] and "even" or "Poisson",
      case[1],
      answers[math.ceil(#answers / 2)],
      answers[1],
      answers[#answers],
      within,
      #answers
    )
  )
end
