local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param message table
---@return string|table[]
local function content_of(message)
  if type(message.content) == "string" then return message.content end
  return common.map(common.parts(message), function(part)
    if part.type == "text" then
      return { type = message.role == "assistant" and "output_text" or "input_text", text = part.text }
    elseif part.type == "image_url" then
      return { type = "input_image", image_url = common.image(part), detail = part.image_url.detail or "auto" }
    end
    return part
  end)
end

---@param messages table[]
---@return table[]
local function input_of(messages)
  local items = {}
  for _, message in ipairs(messages) do
    for _, reasoning in ipairs(message.reasoning_items or {}) do
      items[#items + 1] = reasoning
    end
    if message.role == "tool" then
      local output = common.text_of(message)
      items[#items + 1] = { type = "function_call_output", call_id = message.tool_call_id, output = output }
    elseif not message.tool_calls or #common.parts(message) > 0 then
      items[#items + 1] = { type = "message", role = message.role, content = content_of(message) }
    end
    for _, call in ipairs(message.tool_calls or {}) do
      local name, arguments = call["function"].name, call["function"].arguments
      items[#items + 1] = { type = "function_call", call_id = call.id, name = name, arguments = arguments }
    end
  end
  return items
end

---@param tool table
---@return table
local function tool_of(tool)
  local f = tool["function"]
  return f and { type = "function", name = f.name, description = f.description, parameters = f.parameters }
    or tool
end

---The whole output of a reply that was not streamed.
---@param item table
---@param out bl.Out
local function decode_item(item, out)
  if item.type == "function_call" then
    return out:tool_call({ id = item.call_id, name = item.name, arguments = item.arguments })
  end
  local add = item.type == "reasoning" and out.reasoning or out.text
  for _, part in ipairs(item.content and item.content[1] and item.content or item.summary or {}) do
    add(out, part.text or part.refusal)
    openai.logprobs(part.logprobs, out)
  end
end

---@param response table
---@param out bl.Out
local function decode_end(response, out)
  if response.error or response.status == "failed" or response.status == "cancelled" then
    return out:fail(response.error or ("the response is " .. response.status))
  end
  out:usage(response.usage)
  out:timings(response.metrics)
  for _, item in ipairs(response.output or {}) do
    if item.encrypted_content then out:keep("reasoning_items", item) end
    if item.content and item.content[1] and item.content[1].refusal then out:finish("refusal") end
  end
  out:finish((response.incomplete_details or {}).reason or response.status)
end

local TEXT = { ["response.output_text.delta"] = true, ["response.refusal.delta"] = true }
local REASONING =
  { ["response.reasoning_text.delta"] = true, ["response.reasoning_summary_text.delta"] = true }
local END = { ["response.completed"] = true, ["response.incomplete"] = true }

return bl.backend({
  description = "OpenAI responses (/v1/responses), on any server",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  unsupported = common.cannot("seed", "stop", "response_format"),
  request = function(request, target)
    local top_logprobs = common.top_logprobs(request)
    local choice = request.tool_choice
    local body = {
      model = request.model,
      input = input_of(common.messages(request)),
      max_output_tokens = request.max_tokens,
      stream = request.stream ~= false,
      store = false,
      temperature = request.temperature,
      top_p = request.top_p,
      tools = request.tools and common.map(request.tools, tool_of),
      tool_choice = type(choice) == "table" and tool_of(choice) or choice,
      top_logprobs = top_logprobs,
      include = top_logprobs and { "message.output_text.logprobs" },
    }
    openai.extend(body, request, target)
    return { path = "/v1/responses", json = body, framing = common.framing(request) }
  end,
  borrows_events = true,
  decode = function(event, out)
    local kind = event.type
    if TEXT[kind] then
      out:text(event.delta)
      out:blank()
      openai.logprobs(event.logprobs, out)
    elseif REASONING[kind] then
      out:reasoning(event.delta)
    elseif kind == "response.function_call_arguments.delta" then
      out:tool_call({ index = event.output_index, arguments = event.delta })
    elseif kind == "response.output_item.added" and event.item.type == "function_call" then
      out:tool_call({ index = event.output_index, id = event.item.call_id, name = event.item.name })
    elseif END[kind] then
      decode_end(event.response, out)
    elseif kind == "response.failed" then
      out:fail(event.response.error or "the response failed")
    elseif kind == "error" or common.problem(event) then
      out:fail(event)
    elseif out.framing == "body" then
      for _, item in ipairs(event.output) do
        decode_item(item, out)
      end
      decode_end(event, out)
    end
  end,
  models = openai.models,
  tokenize = openai.tokenize,
})
