local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")
local speech = require("benchlua.backends.shared.speech")

local RATE = 24000
local FORMAT = { type = "audio/pcm", rate = RATE }
-- The microphone stays on after the speech, for this long beyond the silence that ends a turn.
local SPARE_SILENCE_S = 2
local OWN_DETECTION = "the server detects speech although it was told not to, so it may have answered before it "
  .. "had heard the question, and response_latency would be too short. Set target.options.silence_ms"

---@param send bl.Message[] gains the messages that the server has not heard
---@param messages table[]
---@param connection bl.Connection
local function add_items(send, messages, connection)
  local first = 1
  for i, message in ipairs(connection.turn > 1 and messages or {}) do
    if message.role == "assistant" then first = i + 1 end
  end
  for i = first, #messages do
    local message = messages[i]
    local part =
      { type = message.role == "assistant" and "output_text" or "input_text", text = common.text_of(message) }
    local item = { type = "message", role = message.role, content = { part } }
    send[#send + 1] = { json = { type = "conversation.item.create", item = item } }
  end
end

---Some servers take the kind of answer only from here, and not from the session.
---@param target bl.Target
---@return table event
local function ask_for_answer(target)
  local written = common.option(target, "output") == "text"
  return { type = "response.create", response = written and { output_modalities = { "text" } } or nil }
end

---@param send bl.Message[]
---@param samples string
---@param silence_ms? integer after which the server ends the turn; nil: we end it
---@param target bl.Target
local function add_speech(send, samples, silence_ms, target)
  local end_s = speech.append(send, silence_ms and speech.trim(samples) or samples, RATE, 0, target)
  local last = send[#send]
  last.starts = "response_latency"
  if silence_ms then
    speech.append(send, ("\0\0"):rep(RATE * (silence_ms / 1000 + SPARE_SILENCE_S)), RATE, end_s, target)
  else
    send[#send + 1] = { json = { type = "input_audio_buffer.commit" }, at = last.at }
    send[#send + 1] = { json = ask_for_answer(target), at = last.at }
  end
end

---@param out bl.Out whose frame has content
local function interrupt_once(out)
  local state = out.state
  if not state.interrupt or state.interrupting then return end
  state.interrupting = true
  out:send({ json = { type = "response.cancel" }, at = state.interrupt, starts = "interrupt_latency" })
end

---@param response table
---@param out bl.Out
local function decode_end(response, out)
  local details, usage = response.status_details or {}, response.usage or {}
  out:usage(usage)
  out:usage({ cached_tokens = (usage.input_token_details or {}).cached_tokens })
  if response.status == "failed" then
    out:fail(details.error or "the response failed")
  elseif response.status == "cancelled" then
    out:finish(out.state.interrupting and details.reason ~= "turn_detected" and "barge_in" or "cancelled")
  else
    out:finish(details.reason == "max_output_tokens" and "length" or details.reason or "stop")
  end
end

-- With the names of the API's beta, which some servers still use.
local SOUND = { ["response.output_audio.delta"] = true, ["response.audio.delta"] = true }
local TEXT = { ["response.output_text.delta"] = true, ["response.text.delta"] = true }
local TRANSCRIPT =
  { ["response.output_audio_transcript.delta"] = true, ["response.audio_transcript.delta"] = true }

return bl.backend({
  description = "OpenAI Realtime (/v1/realtime): text or speech in, over a WebSocket",
  transport = "websocket",
  borrows_events = true,
  port = 8000,
  key_env = "OPENAI_API_KEY",
  quantities = { audio_s = { unit = "s" } },
  unsupported = common.cannot(
    "ignore_eos",
    "min_tokens",
    "logprobs",
    "seed",
    "stop",
    "top_k",
    "tools",
    "response_format"
  ),
  request = function(request, target, connection)
    local silence_ms = common.option(target, "silence_ms")
    local detection = silence_ms and { type = "server_vad", silence_duration_ms = silence_ms } or bl.json.null
    local session = {
      type = "realtime",
      output_modalities = { common.option(target, "output") or "audio" },
      max_output_tokens = request.max_tokens or "inf",
      audio = {
        input = { format = FORMAT, turn_detection = detection },
        output = { format = FORMAT, voice = request.voice or common.option(target, "voice") },
      },
    }
    local send = { { json = { type = "session.update", session = session } } }
    add_items(send, request.audio and (request.messages or {}) or common.messages(request), connection)
    if request.audio then
      add_speech(send, bl.media.pcm(request.audio, RATE), silence_ms, target)
    else
      send[#send + 1] = { json = ask_for_answer(target), starts = "response_latency" }
    end
    local named = request.model and not target.url:find("[?&]model=")
    local path = "/v1/realtime" .. (named and "?model=" .. common.escape(request.model) or "")
    local state = { interrupt = request.interrupt, written = session.output_modalities[1] == "text" }
    state.commits = request.audio and not silence_ms
    return { path = path, send = send, state = state }
  end,
  decode = function(event, out)
    local kind = event.type
    if SOUND[kind] and out.state.written then
      out:fail('the server answers with sound, although `output` is "text"')
    elseif SOUND[kind] then
      local padding = event.delta:sub(-2) == "==" and 2 or event.delta:sub(-1) == "=" and 1 or 0
      out:sound((#event.delta * 3 / 4 - padding) / 2 / RATE)
      interrupt_once(out)
    elseif TRANSCRIPT[kind] then
      out:transcript(event.delta)
    elseif TEXT[kind] then
      out:text(event.delta)
      interrupt_once(out)
    elseif kind == "response.function_call_arguments.delta" then
      out:tool_call({ index = event.output_index, arguments = event.delta })
    elseif kind == "response.output_item.added" and event.item.type == "function_call" then
      out:tool_call({ index = event.output_index, id = event.item.call_id, name = event.item.name })
    elseif kind == "input_audio_buffer.speech_started" and out.state.commits then
      common.warn_once("realtime detection", OWN_DETECTION)
    elseif kind == "response.done" then
      decode_end(event.response, out)
    elseif kind == "error" and event.error.code ~= "response_cancel_not_active" then -- the reply had just ended
      out:fail(event.error)
    end
  end,
  models = openai.models,
})
