-- Mooncake's traces, and AIPerf's files with a row for each turn. Rows with one `session_id` follow each other.
local json = require("benchlua.util.json")
local turns = require("benchlua.datasets.sessions.turns")

local M = { name = "Mooncake", decode_keys = json.decoder_of({ "session_id" }) }

---@param row table
---@return boolean
function M.recognises(row)
  local has_text = (row.messages or row.payload) and (row.output_length or row.delay)
  return (row.input_length or row.text_input or row.text or row.texts or has_text) ~= nil
end

---@param row table
---@return any?
function M.keys(row)
  return row.session_id
end

---@param entries bl.Entry[]
---@param options bl.AgentsOptions
---@return bl.Graph
function M.read(entries, options)
  local calls = {}
  for i, entry in ipairs(entries) do
    local row = entry:row()
    calls[i] = turns.call(entry, row, tostring(i), calls[i - 1], options)
    -- These rows hold their whole prompt. Others hold only what is new.
    if row.hash_ids or row.messages then calls[i].history = nil end
  end
  for i, call in ipairs(calls) do
    local last = call.history and calls[i - 1]
    if last and last.input_tokens and call.input_tokens then
      call.input_tokens = last.input_tokens + (last.output_tokens or 0) + call.input_tokens
    end
  end
  return {
    id = entries[1]:row().session_id,
    at = calls[1].start_s,
    block_tokens = 512,
    scope = "global",
    calls = calls,
  }
end

return M
