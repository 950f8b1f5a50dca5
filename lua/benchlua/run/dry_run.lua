-- --dry-run: a JSON line for each measured request, and nothing sent.
local context = require("benchlua.workload.context")
local errors = require("benchlua.util.errors")
local heap = require("benchlua.util.heap")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local messages = require("benchlua.reply.messages")
local round = require("benchlua.record.round")
local runs = require("benchlua.run.lifecycle")
local sessions = require("benchlua.workload.session")
local tables = require("benchlua.util.tables")
local tokens = require("benchlua.reply.counts")
local units = require("benchlua.util.units")

-- How many requests a closed loop sends in its time depends on the server.
local SHOWN_OF_CLOSED_LOOP = 100

local line_shape = json.shape({ "index", "at_s", "url", "body", "input_tokens" })

local function nothing() end

---@param thread thread
---@param argument any
---@return any, any what it yields
local function resume(thread, argument)
  local ok, first, second = coroutine.resume(thread, argument)
  if not ok then error(errors.explain(first, thread), 0) end
  return first, second
end

---Runs a session up to its first requests, since the rest depend on replies.
---@param workload Workload
---@param index integer
---@param entry ItemEntry
---@param time_s number
---@return any[] requests
---@return number time_s
local function first_requests(workload, index, entry, time_s)
  ---@type table<string, function>, any[], function[]
  local methods, found, branches = tables.copy(context.methods), {}, {}
  methods.fail, methods.cancel, methods.record, methods.reset_cache = nothing, nothing, nothing, nothing
  methods.time_left = sessions.methods.time_left
  local asked = 0
  function methods.running()
    asked = asked + 1
    return asked == 1 -- so that a loop on it ends, even if it sends nothing
  end
  function methods.send_all(_, _, requests)
    table.move(requests, 1, #requests, #found + 1, found)
    coroutine.yield()
  end
  function methods.send(ctx, _, request)
    ctx:send_all({ request })
  end
  function methods.http()
    log.warn_once("dry ctx:http", "a session calls ctx:http before it sends, so a dry run cannot show it")
    coroutine.yield()
  end
  function methods.spawn(_, _, body)
    table.insert(branches, body)
    return {}
  end
  function methods.wait(ctx)
    while branches[1] do
      resume(coroutine.create(table.remove(branches, 1)), ctx)
    end
    coroutine.yield()
  end
  function methods.parallel(ctx, _, bodies)
    table.move(bodies, 1, #bodies, #branches + 1, branches)
    ctx:wait()
  end
  function methods.sleep(_, _, time)
    time_s = time_s + (units.seconds(time) or 0)
  end
  function methods.now()
    return time_s
  end
  local ctx = workload.items:contexts("measure", "session", methods)(index, time_s)
  ctx.item = entry.item
  resume(coroutine.create(workload.session), ctx)
  return found, time_s
end

---@param workload Workload
---@param stage Stage
---@param index integer
---@param entry ItemEntry
---@param time_s number
---@param timed boolean its time is known
local function yield_lines(workload, stage, index, entry, time_s, timed)
  local requests, author = { entry.item }, workload.session or workload.items.author
  errors.blame(author)
  if workload.session then
    requests, time_s = first_requests(workload, index, entry, time_s)
  end
  for _, request in ipairs(requests) do
    errors.blame(author)
    local exchange, prepared = workload:prepare(request, entry, stage, index, 1)
    local line =
      line_shape({ index = index, at_s = timed and round.seconds(time_s) or nil, url = prepared.url })
    line.body = prepared.messages and messages.describe(prepared.messages)
      or prepared.value
      or json.decode(prepared.body)
      or prepared.body
    line.input_tokens = tokens.of_request(exchange.request, exchange.target)
    if workload.session and not (exchange.request.tags or {}).turn then exchange.tags.turn = nil end
    line.tags = next(exchange.tags) and exchange.tags or nil
    coroutine.yield(time_s, line)
  end
end

---Yields a workload's lines in order of time.
---@param workload Workload
local function walk(workload)
  local plan, start_s, timed = workload.plan, 0, true
  for _, stage in ipairs(workload.stages) do
    if not (stage.warmup or plan.stopped) then
      local open_ended, shown = stage.cut_by_time and not stage.requests, 0
      if open_ended then
        log.note("a closed loop has no fixed count: showing its first %d", SHOWN_OF_CLOSED_LOOP)
      end
      plan:begin(stage, start_s)
      for index, due_s in plan.next, plan do
        local entry = workload.items:take(index, due_s)
        if not entry then return end
        local known = timed and stage.pacing ~= "slot"
        if stage.phase == "measure" then yield_lines(workload, stage, index, entry, due_s, known) end
        shown = shown + 1
        if open_ended and shown == SHOWN_OF_CLOSED_LOOP then break end
      end
      if not (stage.pacing == "schedule" or open_ended) then timed = false end
      start_s = plan.end_s or start_s + (stage.duration or 0)
    end
  end
end

---@param scenario Scenario
---@param given RunOptions
return function(scenario, given)
  local run, walks = runs.new(scenario, tables.merge(given, { offline = true })), {}
  require("benchlua.run.checks").pairings(scenario)
  for _, target in pairs(run.client.targets) do
    target.model = target.model or target.mock and "mock" or target.backend.needs_model and "MODEL" or nil
  end
  local function step(entry)
    entry.at, entry.line = resume(entry.thread, entry.workload)
    if entry.line then heap.push(walks, entry) end
  end
  for _, workload in ipairs(run.workloads) do
    workload:settle_end()
    if workload.session then log.note("a dry run shows only each session's first request") end
    step({ thread = coroutine.create(walk), workload = workload })
  end
  while walks[1] do
    local entry = heap.pop(walks)
    if not log.out(json.encode(entry.line) .. "\n") then return end
    step(entry)
  end
end
