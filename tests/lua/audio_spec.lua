local assemble = require("benchlua.reply.assemble")
local audio = require("benchlua.reply.audio")
local backends = require("benchlua.api.backend")
local decode = require("benchlua.reply.decode")
local log = require("benchlua.util.log")
local timing = require("benchlua.reply.timing")

local UNKNOWN = 2 ^ 32 - 1

local function number(value, size)
  local bytes = {}
  for i = 1, size do
    bytes[i] = math.floor(value / 256 ^ (i - 1)) % 256
  end
  return string.char(unpack(bytes))
end

local function header(rate, channels, bits, size, before_data)
  local block = channels * bits / 8
  local format = { 1, 2, channels, 2, rate, 4, rate * block, 4, block, 2, bits, 2 }
  local text = "RIFF" .. number(UNKNOWN, 4) .. "WAVEfmt " .. number(16, 4)
  for i = 1, #format, 2 do
    text = text .. number(format[i], format[i + 1])
  end
  return text .. (before_data or "") .. "data" .. number(size, 4)
end

local function samples(size)
  return ("\1"):rep(size)
end

---The n-th piece comes at n seconds.
local function hear(pieces, options, head)
  local out = decode.new(backends.find("openai-speech"))
  out.state = out.backend.request({ prompt = "Hi" }, { options = options }).state
  for i, piece in ipairs(pieces) do
    if piece ~= "" then decode.frame(out, piece, nil, i) end
  end
  if out.audio_stream then audio.close(out, "HTTP/1.1 200 OK\r\n" .. (head or "") .. "\r\n\r\n", true) end
  local reply = assemble(out, true)
  local record = { error = reply.error, audio_s = reply.quantities and reply.quantities.audio_s }
  timing.add(record, out, reply, 0, {})
  return record
end

describe("a stream of audio", function()
  local quiet = log.quiet
  setup(function()
    log.quiet = true
  end)
  teardown(function()
    log.quiet = quiet
  end)

  it("begins at its first whole sample, wherever it is cut", function()
    local head = header(8000, 2, 16, 3200, "LIST" .. number(5, 4) .. "data!\0")
    local file = head .. samples(3200) .. "LIST" .. number(400, 4) .. samples(400)
    for cut = 1, #file, 1 do
      local heard = hear({ file:sub(1, cut), file:sub(cut + 1) })
      assert.same({ cut < #head + 4 and 2000 or 1000, 0.1 }, { heard.ttft_ms, heard.audio_s, heard.error })
    end
  end)

  for name, pieces in pairs({
    ["of unknown length"] = { header(22050, 1, 16, UNKNOWN), samples(44100) },
    ["that claims no length"] = { header(8000, 1, 8, 0), samples(8000) },
    ["of 32-bit samples"] = { header(48000, 2, 32, 0x7ffff000), samples(384000) },
    ["whose header counts only the first part"] = { header(8000, 1, 16, 100), samples(16000) },
    ["of one file for each sentence"] = { "", (header(8000, 1, 16, 8000) .. samples(8000)):rep(2) },
    ["with a header in each piece"] = {
      header(8000, 1, 16, UNKNOWN),
      samples(8000),
      header(8000, 1, 16, UNKNOWN) .. samples(8000),
    },
    ["of bare samples"] = { "R", samples(2), samples(47997) },
  }) do
    it(name .. " has its true length", function()
      local heard = hear(pieces)
      assert.same({ 2000, 1 }, { heard.ttft_ms, heard.audio_s, heard.error })
    end)
  end

  it("takes the rate of bare samples from an option, and that of a WAV from its header", function()
    local options = { response_format = "pcm", sample_rate = 16000, channels = 2 }
    assert.equal(0.5, hear({ samples(32000) }, options).audio_s)
    assert.equal(2, hear({ header(8000, 1, 16, 0) .. samples(32000) }, options).audio_s)
  end)

  for name, case in pairs({
    mp3 = { { "\255\243", samples(100) }, { response_format = "mp3" } },
    ogg = { { "Og", "gS" .. samples(100) } },
    flac = { { "fLaC", samples(100) }, { response_format = "pcm" } },
    mpeg = { { "\255\243", samples(100) }, nil, "Content-Type: audio/mpeg" },
    ["22050"] = { { "", samples(100) }, nil, "Content-Type: audio/L16;rate=22050" },
  }) do
    it("says why it has no figures: " .. name, function()
      local heard = hear(case[1], case[2], case[3])
      assert.matches(name, heard.untimed_sound)
      assert.same({ 2000 }, { heard.e2el_ms, heard.ttft_ms, heard.audio_s, heard.underrun_ms, heard.error })
    end)
  end

  it("fails if it is cut short, empty, damaged or no sound", function()
    assert.equal("truncated", hear({ header(8000, 1, 16, 1000) .. samples(998) }).error.kind)
    assert.equal("empty", hear({ header(8000, 1, 16, UNKNOWN) }).error.code)
    assert.equal("empty", hear({ "RIFF" }).error.code)
    assert.equal("malformed", hear({ header(0, 1, 16, 0) .. samples(10) }).error.kind)
    assert.equal("malformed", hear({ '{"error":"busy"}' }, nil, "Content-Type: application/json").error.kind)
  end)
end)
