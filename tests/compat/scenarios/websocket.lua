-- A WebSocket backend that sends at set times, answers a message, and keeps its connection over two turns.
-- Expect: 4 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

local backend = bl.backend({
  transport = "websocket",
  quantities = { audio_s = { unit = "s" } },
  request = function(request, _, connection)
    local item = { type = "message", role = "user", content = request.prompt }
    local send = {
      { json = { type = "conversation.item.create", item = item } },
      { text = '{"type":"response.create"}', at = "10ms", starts = "response_latency" },
    }
    return { path = "/v1/realtime", send = send, state = { turn = connection.turn } }
  end,
  decode = function(event, out)
    if event.type == "response.output_audio.delta" then
      out:sound(0.02)
    elseif event.type == "response.output_audio_transcript.delta" then
      out:transcript(event.delta)
    elseif event.type == "response.done" then
      out:send({ json = { type = "input_audio_buffer.commit" } })
    elseif event.type == "input_audio_buffer.committed" then
      out:finish("stop")
    end
  end,
})

return bl.scenario({
  target = { backend = backend },
  mock = { ttft = "5ms", itl = "1ms" },
  session = function(ctx)
    for turn = 1, 2 do
      local reply = ctx:send("Hello")
      assert(reply.state.turn == turn and reply.text ~= "")
    end
  end,
  load = { requests = 2 },
  thresholds = { "audio_s.total > 0" },
})
