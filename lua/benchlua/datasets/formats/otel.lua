-- OpenTelemetry's GenAI spans: as a collector exports them (OTLP JSON), or flat, as inference-perf reads them.
-- A trace is a session. A call follows those that had ended when it began, and gets their live replies.
local DEFAULT_MAX_TOKENS = require("benchlua.datasets.sessions.turns").DEFAULT_MAX_TOKENS
local chat = require("benchlua.datasets.sessions.genai_messages")
local graphs = require("benchlua.datasets.sessions.graph")
local json = require("benchlua.util.json")

local M = { name = "OpenTelemetry", lacks_ids = true }

M.decode_keys = json.decoder_of({ "trace_id", "traceId", "spans", "resourceSpans", "scopeSpans" })

local NONE = {}
local OPERATIONS = { chat = true, generate = true, generate_content = true, text_completion = true }
local FAILED = { [2] = true, STATUS_CODE_ERROR = true }

---@param row table
---@return boolean
function M.recognises(row)
  return (row.resourceSpans or row.spans or row.span_id and row.attributes) ~= nil
end

---@param value table OTLP's, such as { intValue = "7" }
---@return any
local function plain(value)
  local list = value.arrayValue or value.kvlistValue
  if not list then return tonumber(value.intValue) or select(2, next(value)) end
  local members = {}
  for i, member in ipairs(list.values or NONE) do
    members[member.key or i] = plain(member.key and (member.value or NONE) or member)
  end
  return members
end

---@param row table
---@return table[] spans flat
function M.split(row)
  local spans = row.spans or { not row.resourceSpans and row or nil }
  for _, span in ipairs(row.spans or NONE) do
    span.trace_id = row.trace_id or span.trace_id
  end
  for _, resource in ipairs(row.resourceSpans or NONE) do
    for _, scope in ipairs(resource.scopeSpans or NONE) do
      for _, span in ipairs(scope.spans or NONE) do
        span.trace_id, span.span_id = span.traceId, span.spanId
        span.start_time, span.end_time, span.per_second = span.startTimeUnixNano, span.endTimeUnixNano, 1e9
        span.attributes, spans[#spans + 1] = plain({ kvlistValue = { values = span.attributes } }), span
      end
    end
  end
  return spans
end

---@param span table
---@param entry bl.Entry
---@return string
function M.keys(span, entry)
  return span.trace_id or entry:where()
end

---@param entry bl.Entry
---@param span table
---@param options bl.AgentsOptions
---@return table? call nil for the span of a tool or an agent
local function read_call(entry, span, options)
  local attributes = entry:optional(span, "attributes", "table") or NONE
  local function get(name)
    return attributes["gen_ai." .. name]
  end
  local function decoded(name)
    if type(get(name)) ~= "string" then return get(name) end
    local value, why = json.decode(get(name))
    return type(value) == "table" and value
      or entry:refuse("span %s: gen_ai.%s is no JSON list: %s", span.span_id, name, why)
  end
  local operation = get("operation.name")
  if operation and not OPERATIONS[operation] then return nil end
  if not (operation or get("input.messages") or tostring(span.name):find("^chat ")) then return nil end
  local call = { entry = entry, id = span.span_id or entry:refuse("a span has no id") }
  call.start_s, call.end_s =
    entry:time(span.start_time, span.per_second), entry:time(span.end_time, span.per_second)
  call.output_tokens = tonumber(get("usage.output_tokens") or get("usage.completion_tokens"))
  call.request =
    { temperature = tonumber(get("request.temperature")), tools = chat.tools(decoded("tool.definitions")) }
  call.request.max_tokens = tonumber(get("request.max_tokens")) or DEFAULT_MAX_TOKENS
  call.request.model = options.keep_model and get("request.model") or nil
  if get("input.messages") then
    call.messages = chat.messages(decoded("input.messages"), get("system_instructions"))
    call.tool = (call.messages[#call.messages] or NONE).role == "tool"
    local output = chat.messages(decoded("output.messages") or NONE)[1] or { content = get("output.text") }
    call.said = not output.tool_calls and output.content or nil
  else -- collectors leave the text out unless told otherwise
    call.input_tokens = tonumber(get("usage.input_tokens") or get("usage.prompt_tokens"))
    call.left_out = not call.input_tokens and "with neither messages nor token counts" or nil
  end
  if FAILED[(span.status or NONE).code or ""] then call.left_out = "that had failed when recorded" end
  return call
end

---@param entries bl.Entry[]
---@param options bl.AgentsOptions
---@return bl.Graph
function M.read(entries, options)
  local calls, authors, id = {}, {}, nil
  for _, entry in ipairs(entries) do
    local span = entry:row()
    calls[#calls + 1], id = read_call(entry, span, options), span.trace_id
  end
  local start_s = graphs.sort_by(calls, "start_s")[1] and calls[1].start_s
  graphs.link_by_time(calls, 0, start_s)
  for _, call in ipairs(calls) do
    for place, message in ipairs(call.messages or NONE) do
      local author = message.role == "assistant" and not message.tool_calls and authors[message.content or ""]
      if author then
        call.replies = call.replies or {}
        call.replies[place] = author.id
        -- The clocks of two services may disagree.
        if author.end_s > call.start_s then table.insert(call.parents, author.id) end
      end
    end
    if call.said and call.said ~= "" then authors[call.said] = call end
  end
  return { id = id, at = start_s, calls = calls }
end

return M
