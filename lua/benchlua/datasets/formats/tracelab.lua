-- TraceLab's traces of coding agents. A row is a call, with its lengths and how much of its prompt was cached.
local graphs = require("benchlua.datasets.sessions.graph")
local json = require("benchlua.util.json")

local M = { name = "TraceLab", lacks_ids = true }

M.decode_keys = json.decoder_of({ "session_id" })
-- stylua: ignore
M.decode = json.decoder_of({
  "session_id", "round_index", "input_tokens_total", "output_tokens", "prefix_tokens", "timing_events", "timestamp",
  "event_type", "tools", "tool_wall_latency_ms",
})

local INPUT_EVENTS = { user_message = true, tool_result = true }

---@param row table
---@return boolean
function M.recognises(row)
  return row.round_index ~= nil and row.input_tokens_total ~= nil
end

---@param row table
---@param entry bl.Entry
---@return string
function M.keys(row, entry)
  return row.session_id or entry:refuse("`session_id` is missing")
end

---A call starts with the last input before the model's first output, and ends with its last output.
---@param entry bl.Entry
---@return table call
local function read_call(entry)
  local row = entry:row()
  local call = { entry = entry, id = entry:required(row, "round_index", "number") }
  call.input_tokens = entry:required(row, "input_tokens_total", "number")
  call.output_tokens = entry:required(row, "output_tokens", "number")
  call.prefix_tokens, call.tools_s = entry:optional(row, "prefix_tokens", "number"), 0
  local start, finish
  for _, event in ipairs(entry:optional(row, "timing_events", "table") or {}) do
    if not INPUT_EVENTS[event.event_type] then
      finish = event.timestamp or finish
    elseif not finish then
      start, call.tool = event.timestamp, event.event_type == "tool_result"
    end
  end
  call.start_s, call.end_s = start and entry:time(start), finish and entry:time(finish)
  for _, tool in ipairs(entry:optional(row, "tools", "table") or {}) do
    call.tools_s =
      math.max(call.tools_s, (entry:optional(tool, "tool_wall_latency_ms", "number") or 0) / 1000)
  end
  return call
end

---@param entries bl.Entry[]
---@return bl.Graph
function M.read(entries)
  local calls = {}
  for i, entry in ipairs(entries) do
    calls[i] = read_call(entry)
  end
  graphs.sort_by(calls, "id")
  for i = 2, #calls do
    local call, last = calls[i], calls[i - 1]
    call.parents, call.history = { last.id }, last.id
    call.delay = math.max(0, call.start_s and last.end_s and call.start_s - last.end_s or last.tools_s)
    call.tool = call.tool or not call.start_s
  end
  return { id = entries[1]:row().session_id, at = calls[1].start_s, calls = calls }
end

return M
