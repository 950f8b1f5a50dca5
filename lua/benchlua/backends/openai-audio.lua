local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param event table the last one
---@param out bl.Out
local function decode_end(event, out)
  local seconds = event.usage and event.usage.seconds or tonumber(event.duration)
  out.state.audio_s = seconds
  out:usage(event.usage)
  -- Servers round the length up for their bill, and leave it out of a stream.
  out:usage({ audio_s = out.state.file_s or seconds })
  out:results(1) -- the transcript of silence is rightly empty
end

return bl.backend({
  description = "OpenAI transcription (/v1/audio/transcriptions), on any server",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  quantities = { audio_s = { unit = "s" } },
  sample = { audio = { data = common.SILENCE } },
  unsupported = common.cannot(
    "ignore_eos",
    "min_tokens",
    "logprobs",
    "stop",
    "tools",
    "tool_choice",
    "response_format"
  ),
  request = function(request)
    local audio = type(request.audio) == "string" and { data = request.audio } or request.audio
    if not (audio and audio.data) then
      common.refuse('openai-audio needs requests such as { audio = { data = bl.read("a.wav") } }')
    end
    local streamed = request.stream ~= false and request.model ~= "whisper-1" -- which ignores `stream`
    local form = {
      file = { filename = audio.filename or "audio.wav", type = audio.type or "audio/wav", data = audio.data },
      model = request.model,
      language = request.language,
      max_completion_tokens = request.max_tokens and tostring(request.max_tokens),
      stream = streamed and "true" or nil,
      stream_include_usage = streamed and "true" or nil,
    }
    for _, field in ipairs({ "temperature", "top_p", "top_k", "seed" }) do
      form[field] = request[field] and tostring(request[field])
    end
    local state = { file_s = audio.seconds or bl.media.seconds(audio.data) }
    return {
      path = "/v1/audio/transcriptions",
      form = form,
      framing = not streamed and "body" or nil,
      state = state,
    }
  end,
  borrows_events = true,
  decode = function(event, out)
    if event.type == "transcript.text.delta" then
      out:text(event.delta)
    elseif event.type == "transcript.text.done" then
      decode_end(event, out)
      out:finish("stop")
    elseif out.framing == "body" and event.text then
      out:text(event.text)
      decode_end(event, out)
    else
      openai.decode(event, out) -- errors, and vLLM's chunks, which are shaped like chat's
      if out.finish_reason then decode_end(event, out) end
    end
  end,
  models = openai.models,
})
