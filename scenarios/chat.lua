-- Multi-turn chat: the server's own replies go back into each conversation, after a pause for thought.
-- The table by turn shows what a growing history costs, and what the prefix cache saves.
--   benchlua run scenarios/chat.lua --mock -p think=0.2 --requests 6
-- With the public sets, which are downloaded once:  -p data=sharegpt  or  -p data=mt-bench
local bl = require("benchlua")

local data = bl.param("data", "../datasets/conversations.json", "a file of chats, sharegpt or mt-bench")
local think = bl.param("think", 5, "mean seconds between a reply and the next question")
local output = bl.param("output", 128, "most tokens in a reply")

local is_public = data == "sharegpt" or data == "mt-bench"

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = bl.datasets.file({
    [is_public and "name" or "path"] = data,
    turns = true,
    max_turns = 8,
    output_tokens = output,
  }),
  session = bl.conversation({
    think = function(ctx)
      return ctx.rng:exponential(think)
    end,
  }),
  load = { rate = 2, requests = 100 }, -- these count conversations
  slo = { ttft = "1s", tpot = "50ms" },
})
