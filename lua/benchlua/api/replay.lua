-- bl.replay: a session that plays a graph of calls from bl.datasets.agents or bl.datasets.log.
--
-- A call runs in the branch of the parent that ended last, so a session has only as many branches
-- as it has calls side by side.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")

-- A session that is cut holds its slot this long past the load's end, so that no other takes it.
local PAST_END_S = 0.001
-- A thousand sessions that all open with 100,000 tokens would be half a gigabyte at one instant. So those that
-- start with the load are spread out once they pass the first of these, at far more than a server can prefill.
local OPENING_TOKENS, OPENING_TOKENS_PER_S, OPENING_S = 5e5, 1e7, 0.05

---A call that has ended, with the times of the longest chain of calls that led to it.
---@alias Step { sent_s: number, end_s: number, model_s: number, tool_s: number }

---@param ctx bl.SessionContext
---@param call integer
---@param after Step of its last parent
---@return Step? step nil if it failed, or the load ended first
local function send(ctx, call, after)
  local graph = ctx.item --[[@as Playable]]
  local pause_s =
    math.max(0, (graph.from_send[call] and after.sent_s or after.end_s) + graph.delay[call] - ctx:now())
  if pause_s >= ctx:time_left() then
    ctx:sleep(math.max(0, ctx:time_left()) + PAST_END_S)
    return ctx:cancel()
  end
  ctx:sleep(pause_s)
  local sent_s = ctx:now()
  local reply = ctx:send(function()
    return graph:request(ctx, call)
  end)
  if not reply.ok then return ctx:fail(reply.error and reply.error.message or "a call was cancelled") end
  graph:answered(call, reply)
  return {
    sent_s = sent_s,
    end_s = ctx:now(),
    model_s = after.model_s + (reply.e2el or 0),
    tool_s = after.tool_s + (graph.tool[call] and math.max(0, sent_s - after.end_s) or 0),
  }
end

---@param ctx bl.SessionContext
---@param calls integer[] with which the session opens
---@param opened table<string, number> tokens of such calls so far, by phase
---@return number seconds by which it starts later
local function stagger(ctx, calls, opened)
  local tokens = 0
  for _, call in ipairs(ctx.time < OPENING_S and calls or {}) do
    local input = ctx.item:input(call)
    if input and (ctx.item.delay[call] == 0 or ctx.phase == "warmup") then
      tokens = tokens + ctx.item:scaled(input)
    end
  end
  opened[ctx.phase] = (opened[ctx.phase] or 0) + tokens
  if tokens == 0 or opened[ctx.phase] <= OPENING_TOKENS then return 0 end
  log.note_once("the first sessions start one after another, at 10 million prompt tokens a second")
  return (opened[ctx.phase] - OPENING_TOKENS) / OPENING_TOKENS_PER_S
end

---@param ctx bl.SessionContext
---@param start_s number
---@return Step last
---@return integer calls that succeeded
local function play(ctx, start_s)
  local last = { sent_s = start_s, end_s = start_s, model_s = 0, tool_s = 0 }
  local branches, joins, succeeded = {}, {}, 0
  ---@param children integer[]
  ---@param step Step of their parent
  local function go_on(children, step)
    local ready = {}
    for _, call in ipairs(children) do
      local join = joins[call] or { missing = ctx.item.waits_for[call], after = step }
      join.missing, join.after = join.missing - 1, step.end_s > join.after.end_s and step or join.after
      joins[call] = join.missing > 0 and join or nil
      ready[#ready + 1] = join.missing <= 0
          and function()
            local ended = send(ctx, call, join.after)
            if not ended then return end
            succeeded, last = succeeded + 1, ended.end_s > last.end_s and ended or last
            return go_on(ctx.item.children[call], ended)
          end
        or nil
    end
    for i = 1, #ready - 1 do
      table.insert(branches, ctx:spawn(ready[i]))
    end
    if ready[1] then return ready[#ready]() end
  end
  go_on(ctx.item.roots, last)
  while branches[1] do
    ctx:wait(table.remove(branches))
  end
  return last, succeeded
end

---@param given? table it has no options yet
---@return fun(ctx: bl.SessionContext) session
return function(given)
  schema.check(given, {}, "bl.replay")
  local opened = {}
  return origins.note({ name = "replay" }, function(ctx)
    local graph = ctx.item --[[@as Playable]]
    if type(graph) ~= "table" or not graph.roots then
      errors.usage(
        "bl.replay plays the sessions of bl.datasets.agents or bl.datasets.log: make one the `dataset`"
      )
    elseif ctx.phase == "warmup" and graph.primers then
      ctx:sleep(stagger(ctx, graph.primers, opened))
      for _, call in ipairs(graph.primers) do
        ctx:send(function()
          return graph:request(ctx, call, 1)
        end)
      end
      return
    end
    local last, succeeded = play(ctx, ctx:now() + stagger(ctx, graph.roots, opened))
    if graph.count == 1 then return end
    if succeeded < graph.count then return ctx:record("calls_not_played", graph.count - succeeded) end
    if graph.part_way then return end
    ctx:record("task_model_ms", last.model_s * 1000)
    ctx:record("task_tool_ms", last.tool_s * 1000)
    ctx:record("task_waiting_ms", math.max(0, last.end_s - ctx.time - last.model_s - last.tool_s) * 1000)
  end)
end
