-- Many LoRA adapters, a few of them popular. The rare ones must be loaded first: compare TTFT by tier.
-- The server must know them as adapter-1, adapter-2 and so on.
--   benchlua run scenarios/lora.lua --mock --requests 100
local bl = require("benchlua")

local adapters = bl.param("adapters", 50, "how many there are")
local skew = bl.param("skew", 1.1, "the Zipf exponent; 0 makes all equally popular")

local names = {}
for rank = 1, adapters do
  names[rank] = "adapter-" .. rank
end

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = function(ctx)
    local rank = ctx.rng:zipf(adapters, skew)
    return {
      model = names[rank],
      prompt = ctx:text(256),
      max_tokens = 64,
      ignore_eos = true,
      tags = { tier = rank <= 3 and "popular" or "rare" },
    }
  end,
  load = { rate = 20, duration = "2m" },
  mock = { lora = table.concat(names, ","), lora_slots = 8, lora_load = "150ms" },
})
