local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

local VERSION = "2023-06-01"
local DEFAULT_MAX_TOKENS = 1024 -- the field is required
local TOOL_CHOICES = { auto = "auto", required = "any", none = "none" }

---@param part table
---@return table
local function block_of(part)
  if part.type == "input_audio" then
    common.refuse("Anthropic's messages take no audio")
  elseif part.type ~= "image_url" then
    return part
  end
  local url, media_type, base64 = common.image(part)
  local inline = base64 and { type = "base64", media_type = media_type, data = base64 }
  return { type = "image", source = inline or { type = "url", url = url } }
end

---@param message table
---@return table?
local function message_of(message)
  if common.is_system(message) then
    return nil
  elseif message.role == "tool" then
    local result =
      { type = "tool_result", tool_use_id = message.tool_call_id, content = common.text_of(message) }
    return { role = "user", content = { result } }
  elseif type(message.content) == "string" and not message.tool_calls then
    return { role = message.role, content = message.content }
  end
  local blocks = { unpack(message.thinking_blocks or {}) }
  for _, part in ipairs(common.parts(message)) do
    blocks[#blocks + 1] = block_of(part)
  end
  for _, call in ipairs(message.tool_calls or {}) do
    local name = call["function"].name
    blocks[#blocks + 1] = { type = "tool_use", id = call.id, name = name, input = common.arguments(call) }
  end
  return { role = message.role, content = blocks }
end

---@param tool table
---@return table
local function tool_of(tool)
  local f = tool["function"]
  return f
      and { name = f.name, description = f.description, input_schema = f.parameters or { type = "object" } }
    or tool
end

---@param choice string|table|nil
---@return table?
local function tool_choice_of(choice)
  if type(choice) ~= "table" then return choice and { type = TOOL_CHOICES[choice] or choice } end
  return choice["function"] and { type = "tool", name = choice["function"].name } or choice
end

---Thinking that led to a tool call must come back with its signature.
---@param block table
---@param out bl.Out
local function keep_thinking(block, out)
  local is_thinking = block.type == "thinking" or block.type == "redacted_thinking"
  out.state.block = is_thinking and out:keep("thinking_blocks", block) or nil
  out.state.thought = out.state.thought or is_thinking
  out.state.thoughts = is_thinking and { block.thinking } or nil
end

---@param event table
---@param out bl.Out
local function decode_delta(event, out)
  local delta, state = event.delta, out.state
  out:text(delta.text)
  out:reasoning(delta.thinking)
  if delta.partial_json then out:tool_call({ index = event.index, arguments = delta.partial_json }) end
  if state.block then
    state.thoughts[#state.thoughts + 1] = delta.thinking
    if delta.signature then
      state.block.thinking, state.block.signature = table.concat(state.thoughts), delta.signature
    end
  end
end

---Other servers of this protocol, such as vLLM, read only a bearer token.
---@param key string
---@param target table?
---@return table<string, string>
local function auth(key, target)
  local own_host = target and target.url:find("^https://[^/]*%.anthropic%.com")
  return {
    ["x-api-key"] = key,
    ["anthropic-version"] = VERSION,
    Authorization = not own_host and "Bearer " .. key or nil,
  }
end

---@param message table a reply that was not streamed
---@param out bl.Out
local function decode_whole(message, out)
  for _, block in ipairs(message.content) do
    out:text(block.text)
    out:reasoning(block.thinking)
    keep_thinking(block, out)
    if block.type == "tool_use" then
      out:tool_call({ id = block.id, name = block.name, arguments = bl.json.encode(block.input) })
    end
  end
  out:usage(message.usage)
  out:finish(message.stop_reason)
end

return bl.backend({
  description = "Anthropic messages (/v1/messages), on any server",
  key_env = "ANTHROPIC_API_KEY",
  auth = auth,
  unsupported = common.cannot("ignore_eos", "min_tokens", "logprobs", "seed", "response_format"),
  request = function(request)
    local messages = common.messages(request)
    local body = {
      model = request.model,
      system = common.system_parts(messages),
      messages = common.map(messages, message_of),
      max_tokens = request.max_tokens or DEFAULT_MAX_TOKENS,
      stream = request.stream ~= false,
      temperature = request.temperature,
      top_p = request.top_p,
      top_k = request.top_k,
      stop_sequences = common.stop_list(request),
      tools = request.tools and common.map(request.tools, tool_of),
      tool_choice = tool_choice_of(request.tool_choice),
    }
    local headers = { ["anthropic-version"] = VERSION }
    return { path = "/v1/messages", json = body, headers = headers, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local kind = event.type
    if kind == "content_block_delta" then
      decode_delta(event, out)
    elseif kind == "content_block_start" then
      local block = event.content_block
      out:text(block.text)
      keep_thinking(block, out)
      if block.type == "tool_use" or block.type == "server_tool_use" then
        out:tool_call({ index = event.index, id = block.id, name = block.name })
      end
    elseif kind == "message_start" then
      local usage = common.copy(event.message.usage or {})
      usage.output_tokens = nil -- a placeholder
      out:usage(usage)
    elseif kind == "message_delta" then
      -- Thinking always has a block, even where its text is left out.
      if not out.state.thought then out:usage({ reasoning_tokens = 0 }) end
      out:usage(event.usage)
      if event.delta.stop_reason then out:finish(event.delta.stop_reason) end
    elseif kind == "message_stop" then
      out:finish()
    elseif common.problem(event) then
      out:fail(event)
    elseif out.framing == "body" then
      decode_whole(event, out)
    end
  end,
  models = openai.models,
})
