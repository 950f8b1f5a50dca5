local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

-- Unlike pcm, it tells its sample rate.
local DEFAULT_FORMAT = "wav"

return bl.backend({
  description = "OpenAI text to speech (/v1/audio/speech), on any server",
  framing = "raw",
  end_marker = "sse",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  generates = false,
  quantities = { audio_s = { unit = "s" } },
  request = function(request, target)
    local layout = {
      format = common.setting(request, target, "response_format") or DEFAULT_FORMAT,
      sample_rate = common.whole_setting(request, target, "sample_rate"),
      channels = common.whole_setting(request, target, "channels"),
    }
    local body = {
      model = request.model,
      input = request.input or common.prompt(request),
      voice = common.setting(request, target, "voice") or "alloy",
      speed = common.setting(request, target, "speed"),
      instructions = common.setting(request, target, "instructions"),
      response_format = layout.format,
      stream_format = common.setting(request, target, "stream_format"),
    }
    -- OpenAI always streams; vLLM-Omni and others only when they are asked to.
    if not openai.is_hosted(target) then
      body.stream = request.stream ~= false
      body.stream_format = body.stream_format or body.stream and "audio" or nil
    end
    local framing = body.stream_format == "sse" and "sse" or nil
    return { path = "/v1/audio/speech", json = body, framing = framing, state = { layout = layout } }
  end,
  decode = function(event, out)
    if out.framing == "raw" then
      out:audio(event, out.state.layout)
    elseif event.type == "speech.audio.delta" then
      out:audio(assert(bl.base64_decode(event.audio)), out.state.layout)
    elseif event.type == "speech.audio.done" then
      out:usage(event.usage)
      out:finish()
    elseif event.type == "speech.audio.error" or common.problem(event) then
      out:fail(event)
    end
  end,
  needs_model = false,
  models = openai.models,
})
