-- benchlua's side of benchmarks/load.py.
local bl = require("benchlua")

local input = bl.param("input", 32, "tokens in each prompt")
local output = bl.param("output", 1, "tokens in each reply")
local even = bl.param("even", false, "space arrivals evenly")
local stall = bl.param("stall", 0, "seconds of every second in which the script is stuck")
local work = bl.param("work", 0, "seconds of CPU that each item takes")

local random = bl.datasets.random({ input_tokens = input, output_tokens = output, include_overhead = false })

---@param seconds number
local function spin(seconds)
  local until_s = os.clock() + seconds
  repeat
  until os.clock() >= until_s
end

return bl.scenario({
  target = { backend = "openai", model = "m", tokenizer = false, insecure = true },
  load = { arrivals = even and bl.arrivals.constant() or nil },
  scrape = false,
  dataset = work == 0 and random or function(ctx)
    spin(work)
    return random(ctx)
  end,
  setup = stall > 0 and function(ctx)
    ctx:spawn(function()
      while true do
        ctx:sleep(1 - stall)
        spin(stall)
      end
    end)
  end or nil,
})
