-- benchlua's side of benchmarks/load.py.
local bl = require("benchlua")

local input = bl.param("input", 32, "tokens in each prompt")
local output = bl.param("output", 1, "tokens in each reply")
local stall = bl.param("stall", 0, "seconds of every second in which the script does nothing else")
local even = bl.param("even", false, "space arrivals evenly")

local next_stall_s = os.time() + 1

---@return boolean
local function stall_now_and_then()
  if os.time() >= next_stall_s then
    next_stall_s = os.time() + 1
    local until_s = os.clock() + stall
    repeat until os.clock() >= until_s
  end
  return true
end

return bl.scenario({
  target = { backend = "openai", model = "m", tokenizer = false },
  dataset = bl.datasets.random({ input_tokens = input, output_tokens = output, include_overhead = false }),
  load = { arrivals = even and bl.arrivals.constant() or nil },
  check = stall > 0 and stall_now_and_then or nil,
  scrape = false,
})
