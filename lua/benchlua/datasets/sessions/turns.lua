-- A turn as AIPerf's files write it, with times in milliseconds; and a request body as a request.
local json = require("benchlua.util.json")

local M = {}

-- Without any limit, a model that never stops would fill its context.
M.DEFAULT_MAX_TOKENS = 1000

local OWN_FIELDS =
  { messages = "table", prompt = "string", tools = "table", max_tokens = "number", stream = "boolean" }
local MEDIA = { "image", "images", "audio", "audios", "video", "videos" }

---@param body table of a chat or completions request
---@param keep_model? boolean
---@return bl.Request
function M.request_of(body, keep_model)
  local request = { extra = {}, model = keep_model and type(body.model) == "string" and body.model or nil }
  for name, value in pairs(body) do
    if type(value) == OWN_FIELDS[name] then
      request[name] = value
    elseif
      name ~= "model" and not (value == json.null and (OWN_FIELDS[name] or name == "stream_options"))
    then
      request.extra[name] = value
    end
  end
  return request
end

---@param entry bl.Entry
---@param turn table
---@return table[]? messages
local function messages_of(entry, turn)
  local pieces = { entry:optional(turn, "text", "string") or entry:optional(turn, "text_input", "string") }
  for _, piece in ipairs(entry:optional(turn, "texts", "table") or {}) do
    pieces[#pieces + 1] = type(piece) == "table"
        and table.concat(entry:required(piece, "contents", "table"), "\n")
      or piece
  end
  return entry:optional(turn, "messages", "table")
    or pieces[1] and { { role = turn.role or "user", content = table.concat(pieces, "\n") } }
end

---@param entry bl.Entry
---@param turn table
---@param id string
---@param last? table the call before it, which it continues
---@param options bl.AgentsOptions
---@return table call
function M.call(entry, turn, id, last, options)
  local call = { entry = entry, id = id, parents = { last and last.id }, history = last and last.id }
  local delay_ms, time_ms =
    entry:optional(turn, "delay", "number"), entry:optional(turn, "timestamp", "number")
  call.start_s, call.delay = time_ms and time_ms / 1000, delay_ms and delay_ms / 1000
  if not delay_ms and call.start_s and last and last.start_s then
    call.gap = math.max(0, call.start_s - last.start_s)
  end
  call.output_tokens = entry:optional(turn, "output_length", "number")
  call.request =
    { tools = entry:optional(turn, "tools", "table"), extra = entry:optional(turn, "extra", "table") }
  call.request.max_tokens = entry:optional(turn, "max_tokens", "number") or M.DEFAULT_MAX_TOKENS
  call.request.model = options.keep_model and entry:optional(turn, "model", "string") or nil
  call.messages = messages_of(entry, turn)
  if entry:optional(turn, "payload", "table") then
    call.request, call.history = M.request_of(turn.payload, options.keep_model), nil
    call.messages = call.request.messages
      or { { role = "user", content = entry:required(turn.payload, "prompt", "string") } }
    call.request.messages, call.request.prompt = nil, nil
  elseif not call.messages then
    call.input_tokens, call.hash_ids =
      entry:optional(turn, "input_length", "number"), entry:optional(turn, "hash_ids", "table")
    call.request.max_tokens, call.output_tokens = nil, call.output_tokens or call.request.max_tokens
  end
  local final = call.messages and call.messages[#call.messages]
  call.tool = type(final) == "table" and final.role == "tool"
  for _, name in ipairs(MEDIA) do
    if turn[name] then call.left_out = "with images, sound or video" end
  end
  return call
end

return M
