-- Users who hang up: some tire of waiting, and some stop a reply that they dislike. A server that
-- goes on generating for them slows down those who stay.
--   benchlua run scenarios/hang-up.lua --mock --requests 40
local bl = require("benchlua")

local leaving = bl.param("leaving", 0.4, "share of users who hang up")

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = function(ctx)
    local item = { prompt = ctx:text(256), max_tokens = 256, ignore_eos = true, tags = { user = "stays" } }
    local draw = ctx.rng:float()
    if draw < leaving / 2 then
      item.cancel, item.tags.user = { after = "500ms" }, "tires"
    elseif draw < leaving then
      item.cancel, item.tags.user = { frames = ctx.rng:int(5, 50) }, "stops"
    end
    return item
  end,
  load = { rate = 10, duration = "2m" },
  thresholds = { "tpot{user=stays}.p90 < 50ms" },
})
