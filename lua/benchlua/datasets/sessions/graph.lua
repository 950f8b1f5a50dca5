-- What a format's reader makes of a session: calls that wait for other calls, and then for a delay.
-- This checks such a graph, puts its calls in order, and fits it to the time and context at hand.
local M = {}

local NONE = {}
local NUMBERS = { "delay", "gap", "input_tokens", "output_tokens", "prefix_tokens" }

---@param call bl.RecordedCall
---@param entry bl.Entry
local function check_fields(call, entry)
  for _, name in ipairs(NUMBERS) do
    local value, whole = call[name], name ~= "delay" and name ~= "gap"
    if
      value ~= nil
      and not (type(value) == "number" and value >= 0 and value < 1e8 and not (whole and value % 1 ~= 0))
    then
      entry:refuse(
        "call %s: %s must be a %snumber of 0 or more, not %s",
        call.id,
        name,
        whole and "whole " or "",
        value
      )
    end
  end
  if not (call.input_tokens or call.messages or type(call.request) == "function" or call.left_out) then
    entry:refuse("call %s has no prompt: neither a length nor messages", call.id)
  elseif call.messages and not (call.messages[1] or call.history) then
    entry:refuse("call %s has no messages", call.id)
  end
  for _, message in ipairs(call.messages or NONE) do
    if type(message) ~= "table" or type(message.role) ~= "string" then
      entry:refuse("call %s has a message without a role", call.id)
    end
  end
  for _, id in ipairs(call.hash_ids or NONE) do
    if type(id) ~= "number" and type(id) ~= "string" then
      entry:refuse("call %s: a hash id is a number or text", call.id)
    end
  end
end

---Gives each call a text id, and moves it behind its parents.
---@param graph bl.Graph
---@param first SessionEntry is blamed for calls that name no entry of their own
function M.check(graph, first)
  local by_id, ordered, state = {}, {}, {}
  for place, call in ipairs(graph.calls) do
    call.id, call.entry = tostring(call.id or place), call.entry or first
    if by_id[call.id] then call.entry:refuse("two calls of a session have the id %s", call.id) end
    by_id[call.id] = call
    check_fields(call, call.entry)
    local block, ids = graph.block_tokens or 1, call.hash_ids or NONE
    ---@cast ids IdList
    local count = (ids.kept or 0) + #ids
    if count > math.ceil((call.input_tokens or 0) / block) then
      local message = "%d hash ids are too many for %s tokens in blocks of %d; give the trace's block size "
      call.entry:refuse(message .. "(--block-tokens, or block_tokens)", count, call.input_tokens, block)
    end
  end
  local function visit(call)
    if state[call] == "open" then
      call.entry:refuse("call %s waits for itself, through a cycle of parents", call.id)
    end
    if state[call] then return end
    state[call] = "open"
    local parents = {}
    for i, id in ipairs(call.parents or NONE) do
      parents[i] = tostring(id)
      visit(
        by_id[parents[i]] or call.entry:refuse("call %s has the parent %s, which is missing", call.id, id)
      )
    end
    call.history = call.history and tostring(call.history)
    if call.history and state[by_id[call.history] or NONE] ~= "done" then
      call.entry:refuse("call %s continues %s, which does not come before it", call.id, call.history)
    end
    call.parents, state[call], ordered[#ordered + 1] = parents, "done", call
  end
  for _, call in ipairs(graph.calls) do
    visit(call)
  end
  graph.calls = ordered
end

---@param call bl.RecordedCall
---@param scale number
---@return integer tokens of its prompt and reply, as far as they were recorded
function M.context_of(call, scale)
  return math.floor((call.input_tokens or 0) * scale)
    + math.max(1, math.floor((call.output_tokens or 0) * scale))
end

---@param call bl.RecordedCall
---@param options AgentsOptions
---@return string? why it is not sent, as words that follow a count
local function reason_to_leave_out(call, options)
  local tokens = M.context_of(call, options.scale)
  return call.left_out
    or call.input_tokens == 0 and "without input"
    or call.input_tokens and tokens > (options.max_context or tokens) and ("longer than a context of %d"):format(
      options.max_context
    )
    or nil
end

---The children of a call that is left out wait for its parents, and for its delay too.
---@param call bl.RecordedCall
---@param absent table<string, bl.RecordedCall>
local function bypass(call, absent)
  local parents, seen, inherited_s = {}, {}, 0
  for _, id in ipairs(call.parents) do
    inherited_s = math.max(inherited_s, absent[id] and (absent[id].gap or absent[id].delay) or 0)
    for _, parent in ipairs(absent[id] and absent[id].parents or { id }) do
      parents[#parents + 1], seen[parent] = not seen[parent] and parent or nil, true
    end
  end
  local name = call.gap and "gap" or "delay"
  call.parents, call[name] = parents, (call[name] or 0) + inherited_s
end

---Marks the calls that are left out, and turns recorded delays into those to play.
---@param graph bl.Graph checked
---@param options AgentsOptions
---@param count fun(what: string, call: bl.RecordedCall, seconds: number?) hears of all that differs from the recording
---@return integer calls that remain
function M.fit(graph, options, count)
  local absent, remaining = {}, 0
  for _, call in ipairs(graph.calls) do
    if next(absent) then bypass(call, absent) end
    call.left_out = reason_to_leave_out(call, options)
    absent[call.id] = call.left_out and call
  end
  for _, call in ipairs(graph.calls) do
    local wait_s = (call.gap or call.delay or 0) / options.speed
    call.delay = math.min(wait_s, options.max_think or wait_s)
    if call.left_out then
      count("left out: " .. call.left_out, call)
    else
      remaining = remaining + 1
      if call.delay < wait_s then count("had their pause shortened", call, wait_s - call.delay) end
      if call.output_tokens and call.output_tokens * options.scale < 1 then
        count("ask for 1 token, in place of none", call)
      end
    end
  end
  return remaining
end

---Makes each call wait for those that had ended when it began, but for none that another of its parents waits for.
---@param calls { id: any, start_s: number, end_s: number, parents: any[]?, delay: number? }[] in order of their start
---@param slack_s number an overlap this short comes from the recording's clock
---@param origin_s number when the session began
function M.link_by_time(calls, slack_s, origin_s)
  local open, latest = {}, {}
  for _, call in ipairs(calls) do
    local still_open, superseded, candidates = {}, {}, latest
    for _, earlier in ipairs(open) do
      local ended = earlier.end_s <= call.start_s + slack_s
      table.insert(ended and candidates or still_open, earlier)
      for _, id in ipairs(ended and earlier.parents or NONE) do
        superseded[id] = true
      end
    end
    local ready_s = nil
    open, latest, call.parents = still_open, {}, {}
    for _, earlier in ipairs(candidates) do
      if not superseded[earlier.id] then
        latest[#latest + 1], call.parents[#latest + 1] = earlier, earlier.id
        ready_s = math.max(ready_s or earlier.end_s, earlier.end_s)
      end
    end
    call.delay, open[#open + 1] = math.max(0, call.start_s - (ready_s or origin_s)), call
  end
end

---A stable sort.
---@generic T: table
---@param list T[]
---@param field string a number in each
---@return T[] list
function M.sort_by(list, field)
  local places, sorted = {}, true
  for place = 2, #list do
    sorted = sorted and list[place - 1][field] <= list[place][field]
  end
  if sorted then return list end
  for place, member in ipairs(list) do
    places[member] = place
  end
  table.sort(list, function(a, b)
    if a[field] ~= b[field] then return a[field] < b[field] end
    return places[a] < places[b]
  end)
  return list
end

return M
