-- AIPerf's multi_turn and dag_jsonl files. A row is a conversation, whose turns may start other rows: a fork
-- inherits the history, and a spawn starts empty and is waited for.
local json = require("benchlua.util.json")
local turns = require("benchlua.datasets.sessions.turns")

local M = { name = "AIPerf" }

M.decode_keys =
  json.decoder_of({ "session_id", "pre_session_spawns", "turns", "spawns", "children", "forks", "child" })

local NONE = {}

---@param row table
---@return boolean
function M.recognises(row)
  return type(row.turns) == "table" and (row.orchestrator or type(row.turns[1]) == "table") and true
end

---@param turn table
---@return { id: string, fork: boolean?, join_at: integer? }[]
local function children_of(turn)
  local children = {}
  for _, fork in ipairs(turn.forks or NONE) do
    children[#children + 1] = { id = type(fork) == "table" and fork.child or fork, fork = true }
  end
  for _, spawn in ipairs(turn.spawns or NONE) do
    for _, id in ipairs(type(spawn) == "table" and spawn.children or { spawn }) do
      children[#children + 1] = { id = id, join_at = type(spawn) == "table" and spawn.join_at or nil }
    end
  end
  return children
end

---@param row table
---@param entry bl.Entry
---@return any ... its id and its children's
function M.keys(row, entry)
  local keys = { row.session_id }
  for _, turn in ipairs({
    { spawns = row.pre_session_spawns },
    { spawns = row.spawns },
    unpack(entry:optional(row, "turns", "table") or NONE),
  }) do
    for _, started in ipairs(children_of(turn)) do
      keys[#keys + 1] = started.id
    end
  end
  entry.children = { unpack(keys, row.session_id and 2 or 1) }
  return unpack(keys)
end

---@class Conversations
---@field rows table<string, { entry: bl.Entry, turns: table[], open: boolean?, [string]: any }>
---@field calls table[]
---@field plays table<string, integer>
---@field options bl.AgentsOptions

local add_conversation

---@param all Conversations
---@param entry bl.Entry that starts it
---@param id string
---@param after string[]
---@param history? table
---@param delay_s? number
---@return string[] ids of the calls with which it ends
local function start(all, entry, id, after, history, delay_s)
  local row = all.rows[id] or entry:refuse("it starts the conversation %s, which is missing", id)
  if row.open then entry:refuse("it starts the conversation %s, which leads back to it in a cycle", id) end
  local first = #all.calls + 1
  row.open, all.plays[id] = true, (all.plays[id] or 0) + 1
  local ends = add_conversation(
    all,
    row,
    all.plays[id] > 1 and ("%s#%d"):format(id, all.plays[id]) or id,
    after,
    history
  )
  row.open = false
  if delay_s and all.calls[first] then all.calls[first].delay = (all.calls[first].delay or 0) + delay_s end
  return ends
end

---An orchestrator sends nothing itself. Each of its rounds waits for the last.
---@param all Conversations
---@param row table
---@param after string[]
---@return string[]
local function add_rounds(all, row, after)
  local rounds = type(row.rounds) == "table" and row.rounds or NONE
  for number = 1, rounds == NONE and (row.entry:optional(row, "rounds", "number") or 1) or #rounds do
    local round, ends = rounds[number] or row, {}
    local think_s = number > 1 and (round.think_time_ms or row.think_time_ms or 0) / 1000 or 0
    for _, started in ipairs(children_of({ spawns = round.spawns })) do
      local own = start(all, row.entry, started.id, after, nil, think_s)
      table.move(own, 1, #own, #ends + 1, ends)
    end
    after = ends
  end
  return after
end

---@param all Conversations
---@param row table
---@param name string
---@param after string[]
---@param last? table the call whose history it inherits
---@return string[]
function add_conversation(all, row, name, after, last)
  if row.orchestrator then return add_rounds(all, row, after) end
  local joins = {}
  for _, id in ipairs(row.pre_session_spawns or NONE) do
    start(all, row.entry, id, after)
  end
  for place, turn in ipairs(row.entry:required(row, "turns", "table")) do
    local call = turns.call(row.entry, turn, ("%s/%d"):format(name, place), last, all.options)
    call.parents = table.move(after, 1, #after, #(joins[place] or NONE) + 1, joins[place] or {})
    if row.context_mode == "message_array_with_responses" then call.history = nil end
    all.calls[#all.calls + 1], last, after = call, call, { call.id }
    for _, started in ipairs(children_of(turn)) do
      local ends = start(all, row.entry, started.id, after, started.fork and call or nil)
      local join = not started.fork and (started.join_at or place) + 1 -- AIPerf counts turns from 0
      if join then joins[join] = table.move(ends, 1, #ends, #(joins[join] or NONE) + 1, joins[join] or {}) end
    end
  end
  return after
end

---@param entries bl.Entry[]
---@param options bl.AgentsOptions
---@return bl.Graph ... one for each conversation that no other starts
function M.read(entries, options)
  local rows, ids, started, graphs = {}, {}, {}, {}
  for _, entry in ipairs(entries) do
    local row = entry:row()
    local id = row.session_id or "session"
    if rows[id] then -- a multi_turn file may continue a session in a later row
      table.move(row.turns, 1, #row.turns, #rows[id].turns + 1, rows[id].turns)
    else
      row.entry, rows[id], ids[#ids + 1] = entry, row, id
    end
    for _, child in ipairs(entry.children) do
      started[child] = true
    end
  end
  local reached = {}
  for pass = 1, 2 do -- what the first pass does not reach is on a cycle, which the second names
    for _, id in ipairs(ids) do
      if pass == 1 and not started[id] or pass == 2 and not reached[id] then
        local all = { rows = rows, calls = {}, plays = {}, options = options }
        start(all, rows[id].entry, id, {})
        graphs[#graphs + 1] = { id = id, at = all.calls[1] and all.calls[1].start_s, calls = all.calls }
        for played in pairs(all.plays) do
          reached[played] = true
        end
      end
    end
  end
  return unpack(graphs)
end

return M
