-- Sound, images and AWS's signature.
-- Expect: 5 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

local voice = bl.backend({
  framing = "raw",
  end_marker = false,
  generates = false,
  quantities = { audio_s = { unit = "s" } },
  request = function(request)
    local body = { input = request.prompt, response_format = "pcm" }
    return { path = "/v1/audio/speech", json = body, state = { sample_rate = 48000 } }
  end,
  decode = function(bytes, out)
    out:audio(bytes, out.state)
    out:sound(0)
  end,
})

return bl.scenario({
  targets = {
    own = { backend = voice },
    speech = { backend = "openai-speech", options = { voice = "ash", stream_format = "sse" } },
    images = { backend = "openai-images" },
    bedrock = { backend = "bedrock", sign = bl.aws.signer({ region = "us-east-1", optional = true }) },
  },
  dataset = function()
    return {}
  end,
  session = function(ctx)
    assert(bl.base64_decode(bl.base64("\0\1")) == "\0\1" and bl.media.seconds("text") == nil)
    assert(ctx:send({ target = "own", prompt = "Two words." }).quantities.audio_s == 0.4)
    assert(ctx:send({ target = "speech", input = "Two words." }).quantities.audio_s == 0.8)
    assert(ctx:send({ target = "images", prompt = "A cat.", n = 2 }).quantities.images == 2)
    assert(ctx:send({ target = "images", prompt = "A cat.", partial_images = 2 }).ttft)
    assert(ctx:send({ target = "bedrock", prompt = "Hi", max_tokens = 2 }).output_tokens == 2)
  end,
  load = { requests = 1 },
  thresholds = { "rtf.max < 1000", "underrun.max < 100s", "underrun_total.max < 100s", "images.total >= 3" },
})
