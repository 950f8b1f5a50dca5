-- One request to each target before the load. It decides whether the run goes on, and primes nothing.
local NO_GATE = require("benchlua.native.wire").NO_GATE
local connection = require("benchlua.client.connection")
local diagnosis = require("benchlua.client.diagnosis")
local discovery = require("benchlua.client.discovery")
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local refused_fields = require("benchlua.run.refused_fields")
local requests = require("benchlua.api.request")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local SAMPLE = { prompt = "Say hello.", max_tokens = 16 }
-- A longer reply would prove nothing more, and each point of a study would wait for it.
local MAX_TOKENS = 128
local TURN_WORDS = 8
local RETRY_S, SLOW_S = 0.5, 3
-- No chat template is longer; a larger difference means that our own count was wrong.
local MAX_OVERHEAD = 4096

---@class Trial
---@field workload Workload
---@field stage Stage
---@field attempts integer
---@field request benchlua.Request
---@field entry ItemEntry
---@field scale number how many times as long the item's own reply may be
---@field guessed? boolean its `input_tokens` rests on a guess of the overhead

---@class ProbeOptions
---@field deadline number until when a server that is starting is waited for
---@field trace? boolean

local probe = {}

---For each target, the first item of a workload that goes to it, or else a sample. An item of a known
---length is preferred, since its reply tells the overhead that such items need.
---@param workloads Workload[]
---@param targets table<string, Target>
---@return table<string, Trial> by target
local function choose(workloads, targets)
  local trials = {}
  for _, workload in ipairs(workloads) do
    local guesses = workload.own_target.guesses
    local entry = workload.items:borrow("probe", 1)
      or errors.usage("the dataset is empty: it gave nil for index 1")
    local item, outer = entry.item, errors.blame(workload.items.author)
    if not workload.session or requests.is_sendable(item) then
      local request = requests.check(item, 1)
      local known = request.target or workload.target or not workload.session
      local name = known and workload:target_named(request.target).name
      local guessed = workload.own_target.guesses > guesses and request.input_tokens ~= nil
      if name and (not trials[name] or guessed and not trials[name].guessed) then
        trials[name] = { workload = workload, request = request, entry = entry, guessed = guessed }
      end
    end
    errors.blame(outer)
  end
  for name, target in pairs(targets) do
    trials[name] = trials[name]
      or { workload = workloads[1], entry = {}, request = tables.copy(target.backend.sample or SAMPLE) }
    local request = trials[name].request
    request.target, request.cancel, trials[name].scale, trials[name].attempts = name, nil, 1, 0
    if (request.max_tokens or 0) > MAX_TOKENS then
      trials[name].scale, request.max_tokens = request.max_tokens / MAX_TOKENS, MAX_TOKENS
      request.min_tokens = request.min_tokens and math.min(request.min_tokens, MAX_TOKENS)
    end
  end
  return trials
end

---@param trial Trial
---@return benchlua.Reply reply
---@return Exchange exchange
---@return Prepared prepared
local function send(trial)
  local workload, reply = trial.workload, nil
  local client, started, outer = workload.run.client, system.now(), errors.blame(workload.items.author)
  local function on_reply(given)
    reply = given
  end
  trial.attempts = trial.attempts + 1
  local exchange, prepared =
    workload:prepare(trial.request, trial.entry, trial.stage, trial.attempts, 1, nil, on_reply)
  errors.blame(outer)
  client:submit(exchange, prepared, client.loop.wire:now(), NO_GATE, 0, 1, true)
  client.loop:run_until(function()
    if system.now() - started > SLOW_S then
      log.note("waiting for the probe's reply from %s", prepared.url)
      started = math.huge
    end
    return reply
  end)
  return assert(reply), exchange, prepared
end

---@param trial Trial
---@param exchange table
---@return integer tokens that the server adds to a prompt; 0 if that cannot be told
local function overhead_of(trial, exchange)
  local request, target, own = exchange.request, exchange.target, nil
  local counted = exchange.out.input_tokens
  if not counted or request.tools then return 0 end
  local tokenizer = target.source and target.source.tokenizer
  if trial.guessed and request.input_tokens then
    own = request.input_tokens - target.GUESSED_OVERHEAD
  elseif request.prompt and #request.messages == 1 and tokenizer then
    local generated = trial.entry.generated and #trial.entry.generated.heads > 0
    own = (tokenizer.exact or generated or trial.request.prompt == SAMPLE.prompt)
      and tokenizer:count(request.prompt)
  end
  local overhead = own and counted - own or 0
  return overhead > 0 and overhead <= MAX_OVERHEAD and overhead or 0
end

---@param trial Trial whose request has one message, and has been answered
---@param tokens integer that the server counted in it
---@return integer tokens that the chat template adds for each further reply and message; 0 if that cannot be told
local function turn_tokens_of(trial, tokens)
  local request, source =
    tables.copy(trial.request), trial.workload:target_named(trial.request.target):text_source()
  request.messages, request.prompt =
    { unpack(request.messages or { { role = "user", content = request.prompt } }) }, nil
  for _, role in ipairs({ "assistant", "user" }) do
    table.insert(request.messages, { role = role, content = source:text(TURN_WORDS, #request.messages) })
  end
  local reply = send(tables.union(trial, { request = request }))
  local added = reply.ok and (reply.input_tokens or 0) - tokens - 2 * TURN_WORDS or 0
  trial.attempts = trial.attempts + 1
  return added > 0 and added <= MAX_OVERHEAD and added or 0
end

---@param target Target or a replica of it
---@param trial Trial
---@param options ProbeOptions
---@return number seconds that the item's whole reply would take
local function probe_target(target, trial, options)
  trial.stage = { number = 1, phase = "probe", item_phase = "probe", pacing = "slot", trace = options.trace }
  target.route = connection.route(
    target.client.loop.wire,
    target.connection,
    target.base,
    target.backend.transport == "websocket"
  )
  while true do
    local reply, exchange, prepared = send(trial)
    local function try_changed()
      local answer, changed = send(trial)
      -- A server may accept a name for the limit that it does not know, and then ignore it.
      local ok = answer.ok and (answer.output_tokens or 0) <= 2 * (changed.out.asked.tokens or math.huge)
      if ok then
        reply, exchange = answer, changed
      end
      return ok, answer.status
    end
    refused_fields(exchange.target, reply.status, prepared.value, try_changed)
    if reply.ok then
      local whole, counted = exchange.target, exchange.out.input_tokens
      whole.overhead_tokens, whole.counts_input = overhead_of(trial, exchange), counted ~= nil
      if whole.wants_turn_tokens and counted and not whole.turn_tokens then
        whole.turn_tokens = turn_tokens_of(trial, counted)
      end
      local first_s = reply.ttft or 0
      return first_s
        + ((reply.e2el or 0) - first_s) * (reply.output_tokens == MAX_TOKENS and trial.scale or 1)
    end
    local problem = reply.error --[[@as table]]
    if system.now() >= options.deadline or not discovery.may_be_starting(problem, reply.status) then
      local message, kind = diagnosis.of(target, prepared.url, problem, reply.status, exchange.request.model)
      error(errors.new(errors.EXIT.probe, message, kind), 0)
    end
    system.sleep(RETRY_S)
  end
end

---@param client Client
---@param workloads Workload[]
---@param options ProbeOptions
---@return number seconds that the slowest reply took
function probe.run(client, workloads, options)
  local targets = client.targets
  local names, failure = text.sorted_keys(targets), nil
  for _, name in ipairs(names) do
    local why = discovery.find_model(targets[name])
    targets[name].offline, failure = why ~= nil, failure or why
  end
  -- A lookup that was cut short says nothing of the server, and would hide another worker's real failure.
  system.raise_if_interrupted()
  -- A fault in the user's own files comes before one of the server.
  log.quiet = log.quiet or failure ~= nil -- notes would only bury the error
  local trials = choose(workloads, targets)
  if failure then errors.raise(errors.EXIT.probe, failure) end
  local slowest_s = 0
  for _, name in ipairs(names) do
    for place, replica in ipairs(targets[name].replicas or { targets[name] }) do
      trials[name].request.replica = place
      slowest_s = math.max(slowest_s, probe_target(replica, trials[name], options))
    end
  end
  return slowest_s
end

return probe
