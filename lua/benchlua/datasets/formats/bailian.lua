-- Alibaba's Bailian traces. A row is a call, with its time, its lengths, its block hashes and its parent.
local json = require("benchlua.util.json")

local M = { name = "Bailian", decode_keys = json.decoder_of({ "chat_id", "parent_chat_id" }) }

local NO_PARENT = -1

---@param row table
---@return boolean
function M.recognises(row)
  return row.chat_id ~= nil and row.parent_chat_id ~= nil
end

---@param row table
---@param entry bl.Entry
---@return any id
---@return any? parent
function M.keys(row, entry)
  return row.chat_id or entry:refuse("`chat_id` is missing"),
    row.parent_chat_id ~= NO_PARENT and row.parent_chat_id or nil
end

---@param entries bl.Entry[]
---@return bl.Graph
function M.read(entries)
  local calls, times, start_s = {}, {}, math.huge
  for i, entry in ipairs(entries) do
    local row = entry:row()
    local id, parent = M.keys(row, entry)
    calls[i] =
      { entry = entry, id = id, parents = { parent }, hash_ids = entry:optional(row, "hash_ids", "table") }
    calls[i].input_tokens = entry:required(row, "input_length", "number")
    calls[i].output_tokens = entry:required(row, "output_length", "number")
    times[id] = entry:required(row, "timestamp", "number")
    start_s = math.min(start_s, times[id])
  end
  for _, call in ipairs(calls) do
    call.gap = math.max(0, times[call.id] - (times[call.parents[1] or ""] or start_s))
  end
  return { id = calls[1].id, at = start_s, block_tokens = 16, scope = "global", calls = calls }
end

return M
