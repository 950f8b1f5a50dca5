-- A voice agent on three servers: speech to text, a model, text to speech. custom.voice_to_voice_s runs from
-- the end of the user's speech to the first sound of the answer, and one budget holds for all three steps.
-- The table by target shows which step spends it.
--   benchlua run scenarios/voice-agent.lua --mock --requests 10
local bl = require("benchlua")

local budget_s = bl.param("budget", 0.8, "seconds from the end of speech to the first sound")
local recording = bl.param("audio", "", "a WAV file of a question; default: two seconds of silence")

-- 16-bit samples at 16,000 Hz, behind a WAV header.
local SILENCE = "RIFF\36\250\0\0WAVEfmt \16\0\0\0\1\0\1\0\128\62\0\0\0\125\0\0\2\0\16\0data\0\250\0\0"
  .. ("\0"):rep(64000)
local question = recording ~= "" and bl.media.file(recording, "audio") or { data = SILENCE }

---@return number? seconds nil if a step failed
local function voice_to_voice(ctx)
  local heard = ctx:send({ target = "listen", audio = question })
  if not heard.ok then return nil end

  -- Asking for one sentence stands for an agent that cuts the model's stream there.
  local messages = {
    { role = "system", content = "You are a voice assistant. Answer in one short sentence." },
    { role = "user", content = heard.text ~= "" and heard.text or "What can you do?" },
  }
  local answer = ctx:send({ target = "think", messages = messages, max_tokens = 24 })
  if not answer.ok then return nil end

  local before_speech_s = ctx:now() - ctx.time
  local speech = ctx:send({ target = "speak", input = answer.text })
  return speech.ok and before_speech_s + (speech.ttft or speech.e2el) or nil
end

return bl.scenario({
  targets = {
    listen = { url = bl.param("listen", "http://localhost:8001"), backend = "openai-audio" },
    think = { url = bl.param("think", "http://localhost:8000") },
    speak = { url = bl.param("speak", "http://localhost:8002"), backend = "openai-speech" },
  },
  dataset = function()
    return {}
  end,
  session = function(ctx)
    local seconds = voice_to_voice(ctx)
    if seconds then ctx:record("voice_to_voice_s", seconds) end
    ctx:record("within_budget", seconds ~= nil and seconds <= budget_s) -- a failed turn misses it too
  end,
  load = { rate = 2, duration = "1m" },
  thresholds = { "custom.within_budget.mean >= 0.95", "underrun{target=speak}.p99 <= 50ms" },
})
