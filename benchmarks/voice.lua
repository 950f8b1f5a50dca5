-- The load of voice.py: sessions that speak for as long as the server answers.
local bl = require("benchlua")

local sessions = bl.param("sessions", 300)
local speech = bl.media.file(bl.param("speech", "speech.wav"))

return bl.scenario({
  target = { backend = "openai-realtime", model = "voice", tokenizer = false },
  dataset = function(ctx)
    return { audio = speech, headers = { ["x-session"] = tostring(ctx.index) } }
  end,
  load = { rate = bl.param("rate", 200), requests = sessions },
  scrape = false,
})
