-- A gateway's log. A row is a call, with its whole request body, its time and perhaps its session.
-- Bodies stay in the file until they are sent.
local errors = require("benchlua.util.errors")
local graphs = require("benchlua.datasets.sessions.graph")
local json = require("benchlua.util.json")
local loose = require("benchlua.util.loose")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local turns = require("benchlua.datasets.sessions.turns")

local M = { name = "a gateway's log", lacks_ids = true }

-- stylua: ignore
local USUAL = {
  body = { "request.body", "request_body", "body", "request", "payload", "req", "proxy_server_request.body",
    "proxy_server_request" },
  time = { "start_time", "started_at", "request_time", "timestamp", "time", "ts", "created_at", "created", "datetime",
    "date", "t", "request.timestamp", "request.time" },
  session = { "session_id", "session", "conversation_id", "conversation", "thread_id", "x_session_id",
    "headers.x_session_id", "request.headers.x_session_id", "metadata.session_id" },
}
local PER_SECOND = { s = 1, ms = 1e3, us = 1e6, ns = 1e9 }
local ROWS_FOR_NAMES = 100

---@param row table
---@param path string such as "request.body"; case, spaces and punctuation do not matter
---@return any
local function look_up(row, path)
  local value = row[path]
  if value == nil then
    value = row
    for name in path:gmatch("[^.]+") do
      value = type(value) == "table" and (value[name] or loose.fields(value)[loose.name(name)]) or nil
    end
  end
  return value ~= json.null and value ~= "" and value or nil
end

---@param row table
---@param what "time"|"session"
---@param options bl.AgentsOptions
---@return any value
---@return string? path
local function find(row, what, options)
  local named = options.fields and options.fields[what]
  for _, path in ipairs(named and { named } or USUAL[what]) do
    local value = look_up(row, path)
    if value and type(value) ~= "table" then return value, path end
  end
end

---@param row table
---@param options bl.AgentsOptions
---@return table? body
---@return string? why it is broken
local function body_of(row, options)
  local named = options.fields and options.fields.body
  for _, path in ipairs(named and { named } or USUAL.body) do
    local body, why = look_up(row, path), nil
    if type(body) == "string" and body:find("^%s*{") then
      body, why = json.decode_keeping_nulls(body)
    end
    if why then return nil, ("`%s` is not JSON: %s"):format(path, why) end
    if type(body) == "table" and (body.messages or body.prompt) then return body end
  end
  if named or not (row.messages or row.prompt) then return nil end
  -- The row is the body. Of the log's own fields, a strict server would refuse any.
  local body = {}
  for name in
    (
      "model messages prompt tools tool_choice max_tokens max_completion_tokens temperature top_p top_k min_p stop "
      .. "seed n stream response_format reasoning_effort presence_penalty frequency_penalty repetition_penalty "
      .. "logprobs top_logprobs logit_bias parallel_tool_calls ignore_eos min_tokens chat_template_kwargs user"
    ):gmatch("%S+")
  do
    body[name] = row[name]
  end
  return body
end

---@param object table
---@param prefix string
---@param names table<string, boolean> gains its fields, and those of its objects, two deep
local function note_fields(object, prefix, names)
  for name, value in pairs(object) do
    if type(name) == "string" then
      names[prefix .. name] = true
      if prefix == "" and type(value) == "table" then note_fields(value, name .. ".", names) end
    end
  end
end

---Refuses a name in `fields` that no row has: a mistyped one would otherwise change the load in silence.
---@param next_entry fun(): SessionEntry?
---@param options bl.AgentsOptions
function M.check_names(next_entry, options)
  local missing, names, rows = tables.copy(options.fields or {}), {}, 0
  for entry in next_entry do
    local row = entry:row()
    for what, path in pairs(missing) do
      local value = look_up(row, path)
      if value and (what == "body" or type(value) ~= "table") then missing[what] = nil end
    end
    if not next(missing) then return end
    rows = rows + 1
    if rows <= ROWS_FOR_NAMES then note_fields(row, "", names) end
  end
  local what = text.sorted_keys(missing)[1]
  if not what or rows == 0 then return end
  errors.usage(
    "no row has a value in `%s`, which --%s-field or fields.%s names. The rows have: %s",
    missing[what],
    what,
    what,
    text.clip(table.concat(text.sorted_keys(names), ", "), 600)
  )
end

---@param row table
---@param options bl.AgentsOptions
---@return boolean
function M.recognises(row, options)
  local body, why = body_of(row, options)
  return (body or why or find(row, "time", options)) ~= nil
end

---@param row table
---@param entry bl.Entry gains all that `read` needs, so that the log is decoded only once before the load
---@param options bl.AgentsOptions
---@return any? session
function M.keys(row, entry, options)
  local body, why = body_of(row, options)
  local time = find(row, "time", options)
  if why then entry:refuse("%s", why) end
  if not time then entry:refuse("the row has no time; name its field with --time-field, or fields.time") end
  entry.start_s = entry:time(time, PER_SECOND[options.time_unit or ""])
  if not body or not body.messages and type(body.prompt) ~= "string" then
    entry.left_out = "without a chat or completions body (see --body-field)"
  elseif body.messages then
    local messages = entry:required(body, "messages", "table")
    entry.tool = entry:required(messages[#messages] or entry:refuse("`messages` is empty"), "role", "string")
        == "tool"
      or nil
  end
  return (find(row, "session", options))
end

---@param entries bl.Entry[]
---@param options bl.AgentsOptions
---@return bl.Graph
function M.read(entries, options)
  local calls = {}
  for i, entry in ipairs(graphs.sort_by(entries, "start_s")) do
    calls[i] =
      { entry = entry, parents = { i > 1 and i - 1 or nil }, tool = entry.tool, left_out = entry.left_out }
    calls[i].gap = entry.start_s - entries[math.max(1, i - 1)].start_s
    calls[i].request = function()
      return turns.request_of(assert(body_of(entry:row(true), options)), options.keep_model)
    end
  end
  return { at = entries[1].start_s, calls = calls }
end

return M
