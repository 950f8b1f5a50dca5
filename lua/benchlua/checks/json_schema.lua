-- bl.checks.json_schema: the reply is JSON that fits a schema.
local answer_text = require("benchlua.checks.shared.answer_text")
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local json_schema = require("benchlua.checks.shared.json_schema")

---@param request table
---@return table? schema that the request asked for
local function asked_schema(request)
  local format = request.response_format or (request.extra or {}).response_format or {}
  return (format.json_schema or format).schema
end

---@param given? table|string a schema, or its JSON text; by default that of each request's `response_format`
---@return bl.Check
return function(given)
  local schema = type(given) == "string" and bl.json.decode_keeping_nulls(given) or given
  if given ~= nil and type(schema) ~= "table" then
    errors.misuse("bl.checks.json_schema takes a JSON Schema, as a table or as JSON text")
  end
  return function(reply, request)
    local problem = json_schema.problem(answer_text(reply), schema --[[@as table?]] or asked_schema(request))
    return not problem, problem and "the reply is malformed: " .. problem, "malformed"
  end
end
