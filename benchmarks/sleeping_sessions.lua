-- The memory of sleeping sessions. Compare client.rss_mb in the summaries of:
--   benchlua sweep benchmarks/sleeping_sessions.lua --over sessions=100,10000 --mock
local bl = require("benchlua")

local sessions = bl.param("sessions", 10000, "how many sleep at once")

return bl.scenario({
  session = function(ctx)
    local reply = ctx:send({ prompt = ctx:text(32), max_tokens = 1 })
    ctx:sleep(12)
    ctx:send({ messages = { { role = "user", content = "Hi" }, reply.message }, max_tokens = 1 })
  end,
  load = { rate = sessions / 10, requests = sessions },
})
