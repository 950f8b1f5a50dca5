-- OpenTelemetry's messages and tools, whose parts each have a type, as those of OpenAI's chat.
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")

local M = {}

---@param value any
---@return string
local function as_text(value)
  return type(value) == "string" and value or json.encode(value or {})
end

---@param message table with `parts`
---@param messages table[] gains it, and a message for each result of a tool
local function add_parts(message, messages)
  local texts, calls = {}, {}
  for _, part in ipairs(message.parts) do
    if part.type == "tool_call" then
      local called = { name = part.name, arguments = as_text(part.arguments) }
      calls[#calls + 1] = { id = part.id, type = "function", ["function"] = called }
    elseif part.type == "tool_call_response" then
      table.insert(
        messages,
        { role = "tool", tool_call_id = part.id, content = as_text(part.response or part.result) }
      )
    elseif part.type == "text" then
      texts[#texts + 1] = part.content
    elseif part.type ~= "reasoning" then
      log.warn_once("genai parts", "parts of messages other than text and tool calls are not sent")
    end
  end
  if texts[1] or calls[1] then
    table.insert(
      messages,
      { role = message.role, content = table.concat(texts, "\n"), tool_calls = calls[1] and calls }
    )
  end
end

---@param recorded table[]
---@param instructions? string|table[] gen_ai.system_instructions
---@return table[]
function M.messages(recorded, instructions)
  local messages = {}
  if instructions then
    local parts = type(instructions) == "table" and instructions or json.decode(tostring(instructions))
    add_parts({
      role = "system",
      parts = type(parts) == "table" and parts or { { type = "text", content = instructions } },
    }, messages)
  end
  for _, message in ipairs(recorded) do
    if message.parts then
      add_parts(message, messages)
    else
      messages[#messages + 1] = message
    end
  end
  return messages
end

---@param definitions? table[]
---@return table[]?
function M.tools(definitions)
  local tools = {}
  for i, tool in ipairs(definitions or {}) do
    local described = { name = tool.name, description = tool.description, parameters = tool.parameters }
    tools[i] = tool["function"] and tool or { type = "function", ["function"] = described }
  end
  return tools[1] and tools
end

return M
