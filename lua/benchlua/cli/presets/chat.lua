-- Conversations of four turns behind a shared system prompt, with pauses to read and type.
-- The lengths are benchlua's own choice, not a standard.
local bl = require("benchlua")

local input = bl.param("input", 100, "tokens in a user's message: the mean")
local output = bl.param("output", 200, "tokens in each reply")
local concurrency = bl.param("concurrency", 16, "conversations at once")

return bl.scenario({
  dataset = function(ctx)
    local turns = {}
    for turn = 1, 4 do
      turns[turn] = ctx:text(ctx.rng:int(math.ceil(input / 2), math.floor(input * 1.5)))
    end
    local system = ctx:text(200, "system")
    local messages = { { role = "system", content = system }, { role = "user", content = turns[1] } }
    return { messages = messages, turns = turns, max_tokens = output, ignore_eos = true }
  end,
  session = bl.conversation({ think = "3s" }),
  load = {
    concurrency = concurrency,
    duration = "1m",
  },
  slo = { ttft = "1s", tpot = "50ms" },
})
