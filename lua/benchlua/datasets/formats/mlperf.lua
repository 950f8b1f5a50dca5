-- MLPerf's agentic conversations. A row is a message. Each from the user or from tools is a call, whose history
-- holds the recorded replies.
local DEFAULT_MAX_TOKENS = require("benchlua.datasets.sessions.turns").DEFAULT_MAX_TOKENS
local graphs = require("benchlua.datasets.sessions.graph")
local json = require("benchlua.util.json")

local M = { name = "MLPerf", lacks_ids = true, decode_keys = json.decoder_of({ "conversation_id" }) }

---@param row table
---@return boolean
function M.recognises(row)
  return row.conversation_id ~= nil and row.role ~= nil and row.turn ~= nil
end

---@param row table
---@param entry bl.Entry
---@return any
function M.keys(row, entry)
  return row.conversation_id or entry:refuse("`conversation_id` is missing")
end

---@param row table
---@param messages table[] gains the row's
local function add_messages(row, messages)
  local results = row.entry:optional(row, "tool_results", "table")
  for _, result in ipairs(results or {}) do
    table.insert(messages, { role = "tool", tool_call_id = result.tool_call_id, content = result.content })
  end
  if results then return end
  local content = row.content or row.entry:refuse("`content` is missing")
  table.insert(messages, { role = row.role, content = content, tool_call_id = row.tool_call_id })
end

---@param entries bl.Entry[]
---@return bl.Graph
function M.read(entries)
  local rows, calls, tools = {}, {}, nil
  for i, entry in ipairs(entries) do
    rows[i] = entry:row()
    rows[i].entry, rows[i].turn = entry, entry:required(rows[i], "turn", "number")
  end
  for _, row in ipairs(graphs.sort_by(rows, "turn")) do
    local entry, last = row.entry, calls[#calls]
    tools = entry:optional(row, "tools", "table") or tools
    if entry:required(row, "role", "string") ~= "assistant" then
      local call =
        { entry = entry, id = row.turn, parents = { last and last.id }, history = last and last.id }
      call.messages = { not last and row.system and { role = "system", content = row.system } or nil }
      call.delay, call.tool = entry:optional(row, "delay_seconds", "number"), row.role == "tool"
      call.request, calls[#calls + 1] = { tools = tools, max_tokens = DEFAULT_MAX_TOKENS }, call
      add_messages(row, call.messages)
    elseif last and not last.answer then
      last.answer = { role = "assistant", content = row.content or "", tool_calls = row.tool_calls }
      last.answer.reasoning_content = row.reasoning_content
    else
      entry:refuse("the assistant's turn %d answers nothing: the turn before it is missing", row.turn)
    end
  end
  return { id = rows[1].conversation_id, calls = calls }
end

return M
