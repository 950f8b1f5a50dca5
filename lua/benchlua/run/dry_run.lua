-- --dry-run: a JSON line for each measured request, and nothing sent.
local checks = require("benchlua.run.checks")
local context = require("benchlua.api.context")
local heap = require("benchlua.util.heap")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local plans = require("benchlua.workload.plan")
local runs = require("benchlua.run.lifecycle")
local senders = require("benchlua.workload")
local tables = require("benchlua.util.tables")
local to_micros = require("benchlua.client.exchange").to_micros
local tokens = require("benchlua.reply.counts")
local units = require("benchlua.util.units")

-- How many requests a closed loop sends in its time depends on the server.
local SHOWN_OF_CLOSED_LOOP = 100
local NEEDS_SERVER = {}

local line_shape = json.shape({ "index", "at_s", "url", "body", "input_tokens" })

local function nothing() end

---Runs a session up to its first requests, since the rest depend on replies.
---@param sender Sender
---@param index integer
---@param entry MadeItem
---@param time_s number
---@return any[] requests
---@return number time_s
local function first_requests(sender, index, entry, time_s)
  ---@type table<string, function>, any[]
  local methods, found = tables.copy(context.methods), {}
  methods.fail, methods.record, methods.spawn = nothing, nothing, nothing
  function methods.send_all(_, requests)
    found = requests
    coroutine.yield(NEEDS_SERVER)
  end
  function methods.send(ctx, request)
    ctx:send_all({ request })
  end
  function methods.http(ctx)
    log.warn_once("dry ctx:http", "a session calls ctx:http before it sends, so a dry run cannot show it")
    ctx:send_all({})
  end
  function methods.sleep(_, time)
    time_s = time_s + (units.seconds(time) or 0)
  end
  function methods.now()
    return time_s
  end
  local ctx = context.maker(sender.items:family_for("measure", "session"), methods)(index, time_s)
  ctx.item = entry.item
  local thread = coroutine.create(sender.workload.session)
  local ok, raised = coroutine.resume(thread, ctx)
  if not ok then error(require("benchlua.util.errors").explain(raised, thread), 0) end
  return found, time_s
end

---@param sender Sender
---@param stage Stage
---@param index integer
---@param entry MadeItem
---@param time_s number
---@param timed boolean its time is known
local function yield_lines(sender, stage, index, entry, time_s, timed)
  local requests = { entry.item }
  if sender.workload.session then
    requests, time_s = first_requests(sender, index, entry, time_s)
  end
  for _, request in ipairs(requests) do
    local exchange, prepared = sender:prepare(request, stage, index, entry.made)
    local line = line_shape({ index = index, at_s = timed and to_micros(time_s) or nil, url = prepared.url })
    line.body = prepared.value or json.decode(prepared.body) or prepared.body
    line.input_tokens = tokens.of_request(exchange.request, exchange.target)
    line.tags = next(exchange.tags) and exchange.tags or nil
    coroutine.yield(time_s, line)
  end
end

---Yields a workload's lines in order of time.
---@param sender Sender
---@param options RunOptions
local function walk(sender, options)
  local plan, start_s, timed =
    plans.new(sender.workload, sender.items, options.seed or 0, options.shard), 0, true
  for _, stage in ipairs(sender.workload.stages) do
    if not (stage.rehearsal or plan.stopped) then
      local open_ended, shown = not (stage.scheduled or stage.requests) and stage.duration, 0
      if open_ended then
        log.note("a closed loop has no fixed count: showing its first %d", SHOWN_OF_CLOSED_LOOP)
      end
      plan:begin(stage, start_s)
      for index, due_s in plan.next, plan do
        local entry = sender.items:take(index, due_s)
        if not entry then return end
        local known = timed and (stage.scheduled or not stage.concurrency)
        if stage.phase == "measure" then yield_lines(sender, stage, index, entry, due_s, known) end
        shown = shown + 1
        if open_ended and shown == SHOWN_OF_CLOSED_LOOP then break end
      end
      if not (stage.scheduled or open_ended) then timed = false end
      start_s = plan.end_s or start_s + (stage.duration or 0)
    end
  end
end

---@param scenario Scenario
---@param given RunOptions
return function(scenario, given)
  local options =
    tables.merge(given, { offline = true, seed = given.seed or 0, salt = given.salt or runs.new_salt() })
  checks.thresholds(scenario, true)
  local targets, walks = runs.open_targets(scenario, options), {}
  for _, target in pairs(targets) do
    target.model = target.model or target.mock and "mock" or target.backend.needs_model and "MODEL" or nil
  end
  local function step(entry)
    local ok, at, line = coroutine.resume(entry.thread)
    if not ok then error(require("benchlua.util.errors").explain(at, entry.thread), 0) end
    entry.at, entry.line = at, line
    if line then heap.push(walks, entry) end
  end
  for _, sender in
    ipairs(senders.all(scenario, targets, { record = nothing }, options --[[@as any]]))
  do
    senders.settle_end(sender)
    if sender.workload.session then log.note("a dry run shows only each session's first request") end
    step({ thread = coroutine.create(function()
      walk(sender, options)
    end) })
  end
  while walks[1] do
    local entry = heap.pop(walks)
    if not log.out(json.encode(entry.line) .. "\n") then return end
    step(entry)
  end
end
