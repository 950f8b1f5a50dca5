-- bl.checks.tool_calls: each call names a tool that was offered, with arguments that fit its parameters.
local json_schema = require("benchlua.checks.shared.json_schema")
local schema = require("benchlua.util.schema")

-- What a model writes around a call, which shows in the text if the server's parser fails.
local MARKUP = { "<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<function=", "<|tool_call" }

---@param call { name: string, arguments: string }
---@param tools? table[]
---@return string?
local function problem_of_call(call, tools)
  local parameters, offered = nil, tools == nil
  for _, tool in ipairs(tools or {}) do
    local declared = tool["function"] or tool
    if declared.name == call.name then
      parameters, offered = declared.parameters or declared.input_schema, true
    end
  end
  if not offered then return ("`%s` is not one of the request's tools"):format(call.name) end
  local problem = json_schema.problem(call.arguments, { type = "object" })
    or parameters and json_schema.problem(call.arguments, parameters)
  return problem and ("in the arguments of `%s`, %s"):format(call.name, problem) or nil
end

---@param reply bl.Reply
---@param request table
---@param required? boolean
---@return string?
local function problem_of(reply, request, required)
  local extra = request.extra or {}
  for _, call in ipairs(reply.tool_calls) do
    local problem = problem_of_call(call, request.tools or extra.tools)
    if problem then return problem end
  end
  for _, mark in ipairs(MARKUP) do
    if reply.text:find(mark, 1, true) then return ("the server left %s in the text"):format(mark) end
  end
  local choice = request.tool_choice or extra.tool_choice
  required = required or choice == "required" or type(choice) == "table"
  return required and not reply.tool_calls[1] and "the reply has none" or nil
end

---@param given? { required?: boolean } a reply without a call fails, even if `tool_choice` allows it
---@return bl.Check
return function(given)
  local required = schema.check(given, { required = "boolean" }, "bl.checks.tool_calls").required
  return function(reply, request)
    local problem = problem_of(reply, request, required)
    return not problem, problem and "a bad tool call: " .. problem, "malformed"
  end
end
