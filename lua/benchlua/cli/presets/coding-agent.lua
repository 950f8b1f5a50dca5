-- Agents that take 12 steps each, with a context that grows from 8,000 to about 22,000 tokens.
-- The lengths are benchlua's own choice, not a standard. `benchlua replay` plays recorded agents.
local bl = require("benchlua")

local input = bl.param("input", 8000, "tokens in the first prompt, of which all agents share three quarters")
local output = bl.param("output", 250, "tokens in each reply")
local concurrency = bl.param("concurrency", 4, "agents at once")

return bl.scenario({
  dataset = function(ctx)
    local turns = { ctx:text(math.ceil(input / 4)) }
    for step = 2, 12 do
      turns[step] = ctx:text(math.ceil(input / 8)) -- a tool's result
    end
    local system = ctx:text(math.ceil(input * 3 / 4), "instructions and tools")
    local messages = { { role = "system", content = system }, { role = "user", content = turns[1] } }
    return { messages = messages, turns = turns, max_tokens = output, ignore_eos = true }
  end,
  -- The pause is the time that a tool takes.
  session = bl.conversation({ think = "500ms" }),
  load = {
    concurrency = concurrency,
    duration = "2m",
  },
  slo = { ttft = "5s", tpot = "50ms" },
})
