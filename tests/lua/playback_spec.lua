local backends = require("benchlua.api.backend")
local decode = require("benchlua.reply.decode")
local assemble = require("benchlua.reply.assemble")
local observation = require("benchlua.record.observation")
local timing = require("benchlua.reply.timing")

local function backend(quantities)
  return backends.define({
    quantities = quantities,
    end_marker = false,
    request = function() end,
    decode = function(event, out)
      out:text(event.text)
      out:sound(event.sound)
      out:usage(event.usage)
    end,
  })
end

---Each frame is its time in seconds and its JSON.
local function observe(frames, slo)
  local out = decode.new(backend({ audio_s = { unit = "s" } }))
  for _, frame in ipairs(frames) do
    decode.frame(out, frame[2], nil, frame[1])
  end
  local reply = assemble(out, true)
  local record = { ok = reply.ok, phase = "measure", due_s = 0, sent_s = 0, quantities = reply.quantities }
  record.output_tokens = reply.output_tokens
  timing.add(record, out, reply, 0, {})
  return observation.new({ scenario = { workloads = { default = { slo = slo } } } }):read(record)
end

local STUTTERING = {
  { 0.005, '{"sound":0}' },
  { 0.05, '{"text":"Hello"}' },
  { 0.1, '{"sound":0.5}' },
  { 0.2, '{"sound":0.5}' },
  { 1.4, '{"sound":0.5}' },
  { 2.0, '{"sound":2.5,"usage":{"output_tokens":200}}' },
}

describe("a reply of sound", function()
  it("begins at its first sample, and has no tpot", function()
    local seen = observe(STUTTERING)
    assert.same({ 100, 100, 2000, 0.5 }, { seen.ttft_ms, seen.ttfa_ms, seen.e2el_ms, seen.rtf })
    assert.same({ audio_s = 4 }, seen.record.quantities)
    assert.is_nil(seen.tpot_ms)
    assert.same({}, seen.unsound)
  end)

  it("has the pauses of a player that goes on where it stopped", function()
    local seen = observe(STUTTERING)
    assert.same({ 300, 400 }, { seen.underrun_ms, seen.underrun_total_ms })
  end)

  it("has no underrun while the listener has sound in hand", function()
    assert.equal(0, observe({ { 0.1, '{"sound":2}' }, { 2, '{"sound":1}' } }).underrun_ms)
  end)

  it("is judged by its slo", function()
    assert.is_true(observe(STUTTERING, { rtf = 0.5, underrun = 0.3, underrun_total = 0.4 }).good)
    for _, slo in ipairs({ { rtf = 0.49 }, { underrun = 0.29 }, { underrun_total = 0.39 } }) do
      assert.is_false(observe(STUTTERING, slo).good)
    end
    assert.equal("rtf", observe({ { 0.1, '{"text":"a"}' } }, { rtf = 1 }).lacking)
    assert.equal("underrun", observe({ { 0.1, '{"text":"a"}' } }, { underrun = 1 }).lacking)
  end)

  it("needs its quantity declared", function()
    local out = decode.new(backend())
    decode.frame(out, '{"sound":1}', nil, 0)
    assert.matches("needs quantities", out.error.message)
  end)
end)
