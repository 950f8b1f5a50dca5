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
  local blocks = common.map(common.parts(message), block_of)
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

---`input_tokens` is only the part that came after the cache, and later events may omit any part.
---@param usage table?
---@param out bl.Out
local function decode_input(usage, out)
  if not usage then return end
  local state = out.state
  state.uncached = usage.input_tokens ~= 0 and usage.input_tokens or state.uncached
  state.read = usage.cache_read_input_tokens or state.read
  state.written = usage.cache_creation_input_tokens or state.written
  local total = (state.uncached or 0) + (state.read or 0) + (state.written or 0)
  out:usage({ input_tokens = total, cached_tokens = state.read })
end

---@param message table a reply that was not streamed
---@param out bl.Out
local function decode_whole(message, out)
  for _, block in ipairs(message.content) do
    out:text(block.text)
    out:reasoning(block.thinking)
    if block.type == "tool_use" then
      out:tool_call({ id = block.id, name = block.name, arguments = bl.json.encode(block.input) })
    end
  end
  decode_input(message.usage, out)
  out:usage({ output_tokens = message.usage and message.usage.output_tokens })
  out:finish(message.stop_reason)
end

return bl.backend({
  description = "Anthropic messages (/v1/messages), on any server",
  key_env = "ANTHROPIC_API_KEY",
  auth = function(key)
    return { ["x-api-key"] = key, ["anthropic-version"] = VERSION }
  end,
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
  decode = function(event, out)
    local kind = event.type
    if kind == "content_block_delta" then
      local delta = event.delta
      out:text(delta.text)
      out:reasoning(delta.thinking)
      if delta.partial_json then out:tool_call({ index = event.index, arguments = delta.partial_json }) end
    elseif kind == "content_block_start" then
      local block = event.content_block
      out:text(block.text)
      if block.type == "tool_use" or block.type == "server_tool_use" then
        out:tool_call({ index = event.index, id = block.id, name = block.name })
      end
    elseif kind == "message_start" then
      decode_input(event.message.usage, out) -- its output_tokens is a placeholder
    elseif kind == "message_delta" then
      decode_input(event.usage, out)
      out:usage({ output_tokens = event.usage and event.usage.output_tokens })
      out.state.stop_reason = event.delta.stop_reason
    elseif kind == "message_stop" then
      out:finish(out.state.stop_reason)
    elseif common.problem(event) then
      out:fail(event)
    elseif out.framing == "body" then
      decode_whole(event, out)
    end
  end,
  models = openai.models,
})
