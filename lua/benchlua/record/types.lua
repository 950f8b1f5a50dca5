-- Checks the types of what a stored file holds, so that a damaged line cannot break those who count it.
local M = {}

---@alias TypeCheck fun(value: any): boolean

---@type table<string, TypeCheck>
local SCALARS = {
  number = function(value)
    return type(value) == "number" and math.abs(value) < math.huge
  end,
  string = function(value)
    return type(value) == "string"
  end,
  boolean = function(value)
    return type(value) == "boolean"
  end,
}
SCALARS.integer = SCALARS.number

---A null in a list would leave a hole.
---@param is_item TypeCheck
---@return TypeCheck
local function list_of(is_item)
  return function(value)
    if type(value) ~= "table" then return false end
    local count = 0
    for _ in pairs(value) do
      count = count + 1
      if not is_item(value[count]) then return false end
    end
    return true
  end
end

---Reads only `type`, `items`, `properties` and `additionalProperties`. Fields that the schema does
---not list may hold anything, so that the format can grow.
---@param schema table a JSON Schema; a null has been read as no value
---@return TypeCheck
function M.checker(schema)
  local kind = type(schema.type) == "table" and schema.type[1] or schema.type
  if SCALARS[kind] then return SCALARS[kind] end
  if kind == "array" then return list_of(M.checker(schema.items)) end
  local checks, is_other = {}, schema.additionalProperties and M.checker(schema.additionalProperties)
  for name, property in pairs(schema.properties or {}) do
    checks[name] = M.checker(property)
  end
  return function(value)
    if type(value) ~= "table" then return false end
    for name, member in pairs(value) do
      local check = checks[name] or is_other
      if type(name) ~= "string" or check and not check(member) then return false end
    end
    return true
  end
end

return M
