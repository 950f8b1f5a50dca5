-- WEKA's traces of coding agents. A row is a session, with the lengths and block hashes of its calls and subagents.
local graphs = require("benchlua.datasets.sessions.graph")
local lists = require("benchlua.util.lists")

local M = { name = "WEKA" }

-- Older captures give `t` in whole seconds, so a call can seem to start before the last one ended.
local SLACK_S = 1

---@param row table
---@return boolean
function M.recognises(row)
  return type(row.requests) == "table" and (row.block_size or row.hash_id_scope or row.models) ~= nil
end

---@param entry bl.Entry
---@param request table
---@param id string
---@param start_s number
---@return table call
local function read_call(entry, request, id, start_s)
  local call = { id = id, start_s = start_s, hash_ids = entry:optional(request, "hash_ids", "table") }
  call.end_s = start_s + math.max(0, entry:optional(request, "api_time", "number") or 0)
  call.input_tokens = entry:required(request, "in", "number")
  call.output_tokens = entry:required(request, "out", "number")
  call.think_s = entry:optional(request, "think_time", "number")
  call.tool = lists.contains(entry:optional(request, "input_types", "table"), "tool_result") or nil
  return call
end

---@param calls table[]
---@return table[] calls that none of the others waits for
local function last_of(calls)
  local awaited, last = {}, {}
  for _, call in ipairs(calls) do
    for _, id in ipairs(call.parents) do
      awaited[id] = true
    end
  end
  for _, call in ipairs(calls) do
    last[#last + 1] = not awaited[call.id] and call or nil
  end
  return last
end

---A subagent starts after its agent's call before it. The agent's next call waits for it, or for one that was
---launched in the background, the first call after its end.
---@param subagent { calls: table[], place: integer, background: boolean }
---@param own table[] its agent's calls
---@param origin_s number when its agent started
local function attach(subagent, own, origin_s)
  local before, last, end_s = own[subagent.place], last_of(subagent.calls), 0
  for _, call in ipairs(subagent.calls) do
    end_s = math.max(end_s, call.end_s)
    if not call.parents[1] then
      call.parents, call.tool = { before and before.id }, true
      call.delay = math.max(0, call.start_s - (before and before.end_s or origin_s))
    end
  end
  for place = subagent.place + 1, last[1] and #own or 0 do
    local call = own[place]
    if not subagent.background or call.start_s >= end_s then
      lists.append(call.parents, lists.pluck(last, "id"))
      call.delay = math.min(call.delay, math.max(0, call.start_s - end_s))
      return
    end
  end
end

---@param entry bl.Entry
---@param agent table the trace, or a subagent in it
---@param prefix string of its calls' ids
---@param origin_s number
---@return table[] calls its own and its subagents'
local function read_agent(entry, agent, prefix, origin_s)
  local requests, calls, own, subagents = entry:required(agent, "requests", "table"), {}, {}, {}
  -- A subagent's times count from its own start in older captures, and from the session's in newer ones.
  local offset_s = requests[1] and entry:required(requests[1], "t", "number") < origin_s - 1e-6 and origin_s
    or 0
  for _, request in ipairs(requests) do
    local start_s = offset_s + entry:required(request, "t", "number")
    if request.type == "subagent" or request.requests then
      local name = ("%ssubagent%d/"):format(prefix, #subagents + 1)
      local inner = read_agent(entry, request, name, start_s)
      table.insert(
        subagents,
        { calls = inner, place = #own, background = request.status == "async_launched" }
      )
      table.move(inner, 1, #inner, #calls + 1, calls)
    else
      own[#own + 1] = read_call(entry, request, prefix .. #own + 1, start_s)
      calls[#calls + 1] = own[#own]
    end
  end
  graphs.link_by_time(own, SLACK_S, origin_s)
  for place, call in ipairs(own) do
    local follows_last = place > 1 and call.parents[1] == own[place - 1].id
    if follows_last and call.think_s then call.delay = math.max(0, call.think_s) end
  end
  for _, subagent in ipairs(subagents) do
    attach(subagent, own, origin_s)
  end
  return calls
end

---@param entries bl.Entry[]
---@return bl.Graph
function M.read(entries)
  local entry, trace = entries[1], entries[1]:row()
  local block_tokens = entry:optional(trace, "block_size", "number") or 64
  if block_tokens < 1 or block_tokens % 1 ~= 0 then
    entry:refuse("`block_size` must be a whole number above 0")
  end
  local calls = read_agent(entry, trace, "", 0)
  return { id = trace.id, block_tokens = block_tokens, scope = trace.hash_id_scope, calls = calls }
end

return M
