-- Bedrock's Converse protocol, which is the same for all its models.
local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local lists = require("benchlua.util.lists")

local M = {}

local TOOL_CHOICES = { auto = { auto = {} }, required = { any = {} } }

---@param part table
---@return table
local function block_of(part)
  if part.type == "text" then return { text = part.text } end
  if not part.type then return part end -- one of Converse's own, such as a cachePoint
  if part.type ~= "image_url" then common.refuse("bedrock takes text and images, not %s", part.type) end
  local _, media_type, base64 = common.image(part)
  if not media_type then
    common.refuse("Bedrock fetches no image by its URL: give the file to bl.media.image")
  end
  return { image = { format = assert(media_type):match("[^/]*$"), source = { bytes = base64 } } }
end

---@param message table
---@return table[]
local function blocks_of(message)
  if message.role == "tool" then
    return {
      { toolResult = { toolUseId = message.tool_call_id, content = { { text = common.text_of(message) } } } },
    }
  end
  local blocks = lists.append({}, message.reasoning_blocks, lists.map(common.parts(message), block_of))
  for _, call in ipairs(message.tool_calls or {}) do
    blocks[#blocks + 1] =
      { toolUse = { toolUseId = call.id, name = call["function"].name, input = common.arguments(call) } }
  end
  return blocks
end

---Roles must alternate, so the results of several tools share one message.
---@param messages table[]
---@return table[]
local function turns_of(messages)
  local turns = {}
  for _, message in ipairs(messages) do
    local role = message.role == "assistant" and "assistant" or "user"
    for _, block in ipairs(common.is_system(message) and {} or blocks_of(message)) do
      if (turns[#turns] or {}).role ~= role then turns[#turns + 1] = { role = role, content = {} } end
      table.insert(turns[#turns].content, block)
    end
  end
  return turns
end

---@param tool table
---@return table
local function tool_of(tool)
  local f = tool["function"]
  local schema = f and { json = f.parameters or { type = "object" } }
  return f and { toolSpec = { name = f.name, description = f.description, inputSchema = schema } } or tool
end

---@param choice string|table|nil
---@return table?
local function tool_choice_of(choice)
  if type(choice) == "table" then
    return choice["function"] and { tool = { name = choice["function"].name } } or choice
  end
  return choice and (TOOL_CHOICES[choice] or common.refuse("Converse has no tool_choice `%s`", choice))
end

---@param request table
---@return table
function M.body(request)
  local messages = common.messages(request)
  local system = common.system_parts(messages)
  if request.tool_choice and not request.tools then common.refuse("a tool_choice needs `tools`") end
  return {
    system = system and common.map(system, block_of),
    messages = turns_of(messages),
    inferenceConfig = {
      maxTokens = request.max_tokens,
      temperature = request.temperature,
      topP = request.top_p,
      stopSequences = common.stop_list(request),
    },
    toolConfig = request.tools
      and { tools = common.map(request.tools, tool_of), toolChoice = tool_choice_of(request.tool_choice) },
  }
end

---Reasoning that led to a tool call must come back with its signature.
---@param thought table
---@param out bl.Out
local function decode_reasoning(thought, out)
  local thoughts = out.state.thoughts or {}
  out:reasoning(thought.text)
  out.state.thoughts, thoughts[#thoughts + 1] = thoughts, thought.text
  if thought.signature then
    local signed = { text = table.concat(thoughts), signature = thought.signature }
    out:keep("reasoning_blocks", { reasoningContent = { reasoningText = signed } })
    out.state.thoughts = nil
  elseif thought.redactedContent then
    out:keep("reasoning_blocks", { reasoningContent = thought })
  end
end

---@param content table[] of a reply that was not streamed
---@param out bl.Out
local function decode_whole(content, out)
  for _, block in ipairs(content) do
    local thought, call = block.reasoningContent, block.toolUse
    out:text(block.text)
    if thought then decode_reasoning(thought.reasoningText or thought, out) end
    if call then
      out:tool_call({ id = call.toolUseId, name = call.name, arguments = bl.json.encode(call.input) })
    end
  end
end

---@param event table
---@param out bl.Out
function M.decode(event, out)
  local piece = event.delta or event.start
  if piece then
    local call = piece.toolUse
    out:text(piece.text)
    if piece.reasoningContent then decode_reasoning(piece.reasoningContent, out) end
    if call then
      out:tool_call({
        index = event.contentBlockIndex,
        id = call.toolUseId,
        name = call.name,
        arguments = call.input,
      })
    end
  elseif event.output then
    decode_whole(event.output.message.content, out)
  elseif event.message or common.problem(event) then
    out:fail(event)
  end
  out:usage(event.usage)
  if event.stopReason then out:finish(event.stopReason) end
end

return M
