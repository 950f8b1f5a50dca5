-- Makes replies of a known pace, and disguises their tokens as servers and proxies do.
local M = {}

local WORDS = { " the", " a", " model", " of", " stream", ",", " token", " measurement", ".", " is" }

local function usage_of(reply, names)
  return {
    [names[1]] = 16,
    [names[2]] = reply.tokens,
    [names[3]] = reply.counted and { [names[4]] = reply.counted },
  }
end

local function chat_chunk(step, reply)
  local delta = { content = step.text, reasoning = step.reasoning }
  local choice = { index = step.choice, finish_reason = step.last and "length" or nil }
  choice[reply.backend == "openai" and "text" or "delta"] = reply.backend == "openai" and (step.text or "")
    or delta
  choice.token_ids = reply.running == "ids" and { unpack(WORDS, 1, step.fresh) } or nil
  local usage = reply.running == "usage" and { prompt_tokens = 16, completion_tokens = step.made } or nil
  return { choices = { choice }, usage = usage }
end

local function chat_end(reply)
  local names = { "prompt_tokens", "completion_tokens", "completion_tokens_details", "reasoning_tokens" }
  local usage = usage_of(reply, names)
  usage.total_tokens = 16 + reply.tokens
  if reply.apart then usage.completion_tokens = reply.tokens - reply.counted end
  return nil, { usage = usage }, "[DONE]"
end

--- `chunk` gives a step's events, and `close` the finish and what comes after it. `can` lists the disguises.
local PROTOCOLS = {
  ["openai-chat"] = { chunk = chat_chunk, close = chat_end, can = "field count blanks running choices" },
  openai = { chunk = chat_chunk, close = chat_end, can = "blanks running choices" },
  anthropic = {
    can = "field count",
    chunk = function(step, reply)
      local opens = reply.thinks and not reply.opened
      reply.opened = true
      local delta = { type = "content_block_delta", delta = { text = step.text, thinking = step.reasoning } }
      return delta, opens and { type = "content_block_start", content_block = { type = "thinking" } } or nil
    end,
    close = function(reply)
      local usage =
        usage_of(reply, { "input_tokens", "output_tokens", "output_tokens_details", "thinking_tokens" })
      return { type = "message_delta", delta = { stop_reason = "end_turn" }, usage = usage }, {
        type = "message_stop",
      }
    end,
  },
  ["openai-responses"] = {
    can = "field count",
    chunk = function(step)
      return step.reasoning and { type = "response.reasoning_text.delta", delta = step.reasoning } or nil,
        step.text and { type = "response.output_text.delta", delta = step.text } or nil
    end,
    close = function(reply)
      local usage =
        usage_of(reply, { "input_tokens", "output_tokens", "output_tokens_details", "reasoning_tokens" })
      return { type = "response.completed", response = { status = "completed", usage = usage } }
    end,
  },
  gemini = {
    can = "field count",
    chunk = function(step)
      local parts = { { text = step.reasoning or "", thought = true }, { text = step.text or "" } }
      return { candidates = { { content = { parts = parts } } } }
    end,
    close = function(reply)
      local answer = reply.tokens - (reply.counted or 0)
      local usage =
        { promptTokenCount = 16, candidatesTokenCount = answer, thoughtsTokenCount = reply.counted }
      return { candidates = { { finishReason = "STOP" } }, usageMetadata = usage }
    end,
  },
  ollama = {
    can = "field",
    chunk = function(step)
      return { message = { content = step.text, thinking = step.reasoning } }
    end,
    close = function(reply)
      return { done = true, done_reason = "stop", prompt_eval_count = 16, eval_count = reply.tokens }
    end,
  },
}
local BACKENDS =
  { "openai-chat", "openai-chat", "openai", "anthropic", "openai-responses", "gemini", "ollama" }

local function pick(...)
  return (select(math.random(select("#", ...)), ...))
end

local function chance(share)
  return math.random() < share
end

local function draw_plan(honest)
  local plan = { backend = pick(unpack(BACKENDS)), step_ms = 5 + math.random() * 35, exact = chance(0.7) }
  local function can(what)
    return PROTOCOLS[plan.backend].can:find(what) ~= nil
  end
  plan.prefill_ms, plan.bundle = pick(20, 100, 400, 3000), pick(1, 1, 1, 2, 3, 5)
  plan.answer, plan.ends, plan.late_ms = math.random(10, 60) * plan.bundle, pick(0, 1), pick(0, 0, 500)
  plan.thinking = pick("none", "none", "tags", can("field") and "field" or "none")
  plan.choices = can("choices") and pick(1, 1, 1, 2, 4) or 1
  plan.frame_each = plan.bundle > 1 and plan.choices == 1 and chance(0.3)
  plan.running = can("running") and pick(nil, nil, nil, "usage", "ids") or nil
  if not honest then
    plan.thinking = pick(plan.thinking, "hidden", can("field") and "summary" or "hidden")
    plan.ends = pick(plan.ends, math.random(10, 100))
    plan.held, plan.skipped = pick(0, 0, math.random(3, 9)), pick(0, 0, 0, math.random(3, 30))
    plan.held_from = pick(1, 3)
    plan.blanks = can("blanks") and chance(0.3)
    plan.block = pick(nil, nil, nil, nil, math.random(8, 30), math.huge)
  end
  plan.thoughts = plan.thinking == "none" and 0 or math.random(20, 150)
  plan.counts_thoughts = can("count") and chance(0.6)
  plan.apart = plan.counts_thoughts
    and plan.thoughts > 0
    and plan.backend == "openai-chat"
    and not plan.running
    and chance(0.3)
  -- Without a tokenizer, a few hidden tokens among bundles look just like a finer vocabulary.
  if not honest and (plan.bundle > 1 or plan.held > 0 or plan.thinking == "summary") then
    plan.exact = true
  end
  return plan
end

--- Each token is { text = }, { reasoning = } or, if it is not shown, {}.
local function tokens_of(plan, answer)
  local tokens = {}
  for i = 1, plan.thoughts do
    local word = pick(unpack(WORDS))
    if plan.thinking == "tags" then
      tokens[i] =
        { text = ({ "<", "think", ">" })[i] or ({ "<", "/", "think", ">" })[i + 4 - plan.thoughts] or word }
    else
      tokens[i] = {
        reasoning = (plan.thinking == "field" or plan.thinking == "summary" and i % 9 == 4) and word or nil,
      }
    end
  end
  for i = 1, answer do
    for _ = 1, i == 9 and plan.skipped or 0 do
      tokens[#tokens + 1] = {}
    end
    local held = plan.held and i >= plan.held_from and i < plan.held_from + plan.held
    tokens[#tokens + 1] = { text = pick(unpack(WORDS)), answers = true, held = held and i < answer }
  end
  for _ = 1, plan.ends do
    tokens[#tokens + 1] = {}
  end
  return tokens
end

local function join(a, b)
  return (a or b) and (a or "") .. (b or "")
end

--- Adds what one choice sends to `steps`, and what a user would time to `truth`.
local function add_choice(plan, choice, times, steps, truth)
  local tokens = tokens_of(plan, plan.answer + choice * 3)
  local step = { fresh = 0 }
  for made, token in ipairs(tokens) do
    step.text, step.reasoning = join(step.text, token.text), join(step.reasoning, token.reasoning)
    step.fresh, step.answers, step.last = step.fresh + 1, step.answers or token.answers, made == #tokens
    local shown = step.text or step.reasoning
    local due = (plan.frame_each or made % plan.bundle == 0) and not token.held
    if step.last or due and (shown or plan.blanks or plan.running == "ids") then
      step.ms, step.made, step.choice = times[math.ceil(made / plan.bundle)], made, choice
      truth.ttft = shown and math.min(truth.ttft or step.ms, step.ms) or truth.ttft
      truth.ttfa = step.answers and math.min(truth.ttfa or step.ms, step.ms) or truth.ttfa
      truth.e2el = math.max(truth.e2el or 0, step.ms)
      steps[#steps + 1], step.order = step, #steps
      step = { fresh = 0 }
    end
  end
  truth.tokens = (truth.tokens or 0) + #tokens
end

--- A proxy sends a block when it is full, and the rest when the reply ends.
local function buffer(frames, block, end_ms)
  for i, frame in ipairs(frames) do
    local filler = block < math.huge and frames[math.ceil(i / block) * block]
    frame[1] = math.max(frame[1], math.min(filler and filler[1] or end_ms, end_ms))
  end
end

---@return table frames for exchanges.play
---@return table plan
---@return table truth
function M.make(seed, honest)
  math.randomseed(seed)
  local plan, times, steps, truth = draw_plan(honest), {}, {}, {}
  for i = 1, 700 do
    times[i] = plan.prefill_ms + (i - 1 + (math.random() - 0.5) * 0.04) * plan.step_ms
  end
  for choice = 0, plan.choices - 1 do
    add_choice(plan, choice, times, steps, truth)
  end
  table.sort(steps, function(a, b)
    return a.ms < b.ms or a.ms == b.ms and a.order < b.order
  end)
  local protocol, frames = PROTOCOLS[plan.backend], {}
  local reply = { backend = plan.backend, running = plan.running, tokens = truth.tokens, apart = plan.apart }
  reply.counted, reply.thinks =
    plan.counts_thoughts and plan.thoughts * plan.choices or nil, plan.thoughts > 0
  local function send(ms, first, second)
    frames[#frames + 1] = first and { ms, first }
    frames[#frames + 1] = second and { ms, second }
  end
  for _, step in ipairs(steps) do
    send(step.ms, protocol.chunk(step, reply))
  end
  local finish, after, last = protocol.close(reply)
  send(truth.e2el, finish)
  send(truth.e2el + plan.late_ms, after, last)
  if plan.block then buffer(frames, plan.block, truth.e2el) end
  truth.tpot = plan.step_ms / plan.bundle
  return frames, plan, truth
end

return M
