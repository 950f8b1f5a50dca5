local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")
local speech = require("benchlua.backends.shared.speech")

local RATE = 16000

return bl.backend({
  description = "vLLM streaming transcription (/v1/realtime), over a WebSocket",
  transport = "websocket",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  quantities = { speech_s = { unit = "s" } },
  sample = { audio = { data = common.SILENCE } },
  unsupported = common.cannot("ignore_eos", "min_tokens", "logprobs", "seed", "stop", "top_k", "tools"),
  request = function(request, target)
    local samples = bl.media.pcm(request.audio, RATE)
    local send = {
      { json = { type = "session.update", model = request.model } },
      { json = { type = "input_audio_buffer.commit" } }, -- this starts the decoding
    }
    speech.append(send, samples, RATE, 0, target)
    local final = { type = "input_audio_buffer.commit", final = true }
    send[#send + 1] = { json = final, at = send[#send].at, starts = "transcript_lag" }
    return { path = "/v1/realtime", send = send, state = { speech_s = #samples / 2 / RATE } }
  end,
  decode = function(event, out)
    if event.type == "transcription.delta" then
      out:text(event.delta)
    elseif event.type == "transcription.done" then
      out:usage(event.usage)
      out:usage({ speech_s = out.state.speech_s })
      out:finish("stop")
    elseif event.type == "error" then
      out:fail(event.error)
    end
  end,
  models = openai.models,
})
