-- The memory of sleeping sessions. Compare client.rss_mb in the summaries of:
--   benchlua sweep benchmarks/sleeping_sessions.lua --over sessions=10,10000 --mock
local bl = require("benchlua")

local sessions = bl.param("sessions", 10000, "how many sleep at once")

return bl.scenario({
  session = function(ctx)
    ctx:sleep(12)
    if ctx.index == 1 then ctx:send("Hi") end
  end,
  load = { rate = sessions / 10, requests = sessions },
})
