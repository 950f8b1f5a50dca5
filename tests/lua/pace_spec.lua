local exchanges = require("support.exchanges")
local pace = require("benchlua.record.pace")

local function chunk(delta, finish, index)
  return { choices = { { index = index, delta = delta, finish_reason = finish } } }
end

local WORD, EMPTY = chunk({ content = " word" }), chunk({ content = "" })

--- Adds `count` frames, `gap_ms` apart; `event` may be a function of the frame's number.
local function run(frames, from_ms, gap_ms, count, event)
  for i = 1, count do
    frames[#frames + 1] = { from_ms + (i - 1) * gap_ms, type(event) == "function" and event(i) or event }
  end
  return frames
end

local function play(frames, finish_ms, usage, options)
  usage = type(usage) == "number" and { prompt_tokens = 16, completion_tokens = usage } or usage
  run(frames, finish_ms, 0, 1, chunk({}, "stop"))
  run(frames, options and options.usage_ms or finish_ms, 0, 1, { usage = usage })
  return exchanges.play(frames, options)
end

local function check(record, expected)
  for field, value in pairs(expected) do
    assert.near(value, record[field], 0.01, field)
  end
  assert.is_nil(record.marks)
end

describe("tokens that no frame shows", function()
  it("end the reply at its finish, however late the usage is", function()
    local record = play(run({}, 50, 10, 20, WORD), 1040, 100, { usage_ms = 3000 })
    check(record, { tpot_ms = 10, e2el_ms = 1040, late_tokens = 80 })
    assert.equal(19, #record.itl_ms)
  end)

  it("may be empty chunks, which then have gaps, if the count has room for them", function()
    for count, e2el_ms in pairs({ [2] = 20, [3] = 20, [5] = 50, [6] = 60 }) do
      local record = play(run(run({}, 10, 10, 2, WORD), 30, 10, 3, EMPTY), 60, count)
      check(record, { tpot_ms = 10, e2el_ms = e2el_ms })
      assert.equal(e2el_ms / 10 - 1, #record.itl_ms)
    end
  end)

  it("include an end token, but a finish that is merely late stretches nothing", function()
    check(play(run({}, 50, 10, 5, WORD), 100, 6), { tpot_ms = 10, e2el_ms = 100 })
    check(play(run({}, 50, 10, 5, WORD), 400, 6), { tpot_ms = 10, e2el_ms = 90 })
    check(play(run({}, 50, 10, 5, WORD), 400, 5), { tpot_ms = 10, e2el_ms = 90 })
  end)

  it("are unsound when the finish is far later than they explain", function()
    local record = play(run({}, 600, 10, 20, WORD), 3000, 26)
    assert.same({ tpot = "late_finish", e2el = "late_finish" }, record.marks)
  end)

  it("do not speed up the answer when they are reasoning, counted as such or not", function()
    local counted = { completion_tokens = 70, completion_tokens_details = { reasoning_tokens = 60 } }
    counted.prompt_tokens = 16
    check(play(run({}, 600, 10, 10, WORD), 690, counted), { tpot_ms = 10, early_tokens = 61 })
    check(play(run({}, 600, 10, 10, WORD), 690, 70), { tpot_ms = 10, early_tokens = 61 })
  end)

  it("are placed in a pause that fits them, also when they are reasoning", function()
    local usage = { prompt_tokens = 16, completion_tokens = 80, reasoning_tokens = 60 }
    check(play(run(run({}, 900, 10, 10, WORD), 1600, 10, 10, WORD), 1690, usage), { tpot_ms = 10 })
  end)

  it("are unsound when a pause may be a stall, unless the server timed its decode", function()
    local function stalled()
      return run(run({}, 900, 10, 10, WORD), 1300, 10, 10, WORD)
    end
    assert.same({ tpot = "hidden_tokens" }, play(stalled(), 1390, 80).marks)
    check(
      play(run(stalled(), 1390, 0, 1, { metrics = { generation_time_ms = 790 } }), 1390, 80),
      { tpot_ms = 10 }
    )
  end)

  it("are timed by a count in each chunk", function()
    local frames = run({}, 20, 20, 20, function(i)
      local event =
        chunk(i > 16 and { tool_calls = { { index = 0, ["function"] = { arguments = "1" } } } } or {})
      event.usage = { prompt_tokens = 16, completion_tokens = i }
      return event
    end)
    check(play(frames, 400, 20), { tpot_ms = 20, ttft_ms = 340, early_tokens = 17 })
  end)

  it("give a reply that showed nothing an end, and no first token", function()
    local record = play({}, 900, 64)
    assert.same({ true, 900 }, { record.ok, record.e2el_ms, record.ttft_ms, record.tpot_ms })
  end)
end)

describe("tokens that share a frame", function()
  it("do not count in the span after the first frame", function()
    local frames = run({ { 900, chunk({ content = (" word"):rep(40) }) } }, 910, 10, 10, WORD)
    check(play(frames, 1000, 50), { tpot_ms = 10, early_tokens = 40 })
  end)

  it("are never marked under speculation, with stalls and a vocabulary that we do not have", function()
    math.randomseed(1)
    for _ = 1, 200 do
      local frames, ms, tokens, first = {}, 2000, 0, nil
      for _ = 1, math.random(30, 80) do
        local accepted = math.random(4)
        ms, tokens = ms + (math.random() < 0.05 and 200 or math.random(18, 22)), tokens + accepted
        first = first or { ms = ms, tokens = accepted }
        frames[#frames + 1] = { ms, chunk({ content = (" word"):rep(accepted) }) }
      end
      local finer = 1 + math.random() / 4
      local record = play(frames, ms, math.floor(tokens * finer))
      assert.is_nil(record.marks)
      assert.near(1, record.tpot_ms * (tokens - first.tokens) * finer / (ms - first.ms), 0.03)
    end
  end)

  it("give no pace when they are the whole reply", function()
    local record = play({ { 900, chunk({ content = (" word"):rep(40) }) } }, 900, 40)
    assert.same({ nil, { tpot = "one_chunk", itl = "one_chunk" } }, { record.tpot_ms, record.marks })
    assert.is_nil(play({ { 900, chunk({ content = " yes it is" }) } }, 900, 3).marks)
  end)

  it("are unsound if nobody counted them", function()
    local bundle = chunk({ content = " a b c" })
    assert.same({ tpot = "uncounted" }, play(run({}, 50, 30, 10, bundle), 320, {}).marks)
    check(play(run({}, 50, 30, 10, bundle), 320, {}, { exact = true }), { tpot_ms = 10 })
    check(play(run({}, 50, 10, 10, WORD), 140, {}), { tpot_ms = 10 })
  end)
end)

describe("frames that come together", function()
  local function in_blocks(size, error_ms)
    local frames = {}
    for block = 1, 64 / size do
      run(frames, block * size * 20, 0.01, size, WORD)
    end
    for _, frame in ipairs(frames) do
      frame.error_ms = error_ms
    end
    return play(frames, 1281, 64)
  end
  local BUFFERED = { tpot = "buffering", itl = "buffering" }

  it("are buffering when they are many", function()
    assert.same({ BUFFERED, BUFFERED }, { in_blocks(16).marks, in_blocks(64).marks })
  end)

  it("are not when they are a step's few, or the client read late", function()
    check(in_blocks(4), { tpot_ms = 20 })
    check(in_blocks(16, 300), { tpot_ms = 20 })
  end)

  it("are buffering when they outrun the server's own decode time", function()
    local frames = run(run({}, 900, 3, 40, WORD), 1017, 0, 1, { metrics = { generation_time_ms = 780 } })
    assert.same(BUFFERED, play(frames, 1017, 40).marks)
  end)

  it("are found in a record of release 1.0", function()
    local record = in_blocks(16)
    record.paced_tokens, record.paced_ms, record.unsound = nil, nil, nil
    assert.same(BUFFERED, select(2, pace.judge(record)))
  end)
end)

describe("reasoning in the text", function()
  local function ttfa_ms(...)
    local pieces = { ... }
    local record, reply = play(
      run({}, 100, 100, #pieces, function(i)
        return chunk({ content = pieces[i] })
      end),
      #pieces * 100,
      #pieces
    )
    assert.same({ 100, table.concat(pieces) }, { record.ttft_ms, reply.text })
    return record.ttfa_ms
  end

  it("is not the answer, however its tags are split or spelled", function()
    assert.equal(500, ttfa_ms("<think>", "hm", "</think>", "\n\n", "yes"))
    assert.equal(400, ttfa_ms("\n<th", "ink>hm</", "think", ">yes"))
    assert.equal(300, ttfa_ms("[THINK]", "hm[/THINK]", "yes"))
    assert.equal(300, ttfa_ms("◁think▷", "hm◁/think▷", "yes"))
    assert.equal(300, ttfa_ms("<|channel|>analysis<|message|>hm", "<|channel|>final<|message|>", "yes"))
  end)

  it("may be opened by the template, or never be closed", function()
    assert.equal(300, ttfa_ms("hm", "</think>", "yes"))
    assert.is_nil(ttfa_ms("<think>", "hm", "hm"))
  end)

  it("is not found in an answer that quotes the tags", function()
    assert.equal(100, ttfa_ms("Write ", "<think>", " and ", "</think>", "."))
  end)
end)
