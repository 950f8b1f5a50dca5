-- bl.param: a scenario's values that the command line can set.
local errors = require("benchlua.util.errors")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local params = {}

---@class Declared
---@field values table<string, any>
---@field help table<string, string>

---Set while a scenario loads.
---@type table<string, any>?, Declared
local given, declared = nil, { values = {}, help = {} }

---@param name string
---@param value any text from the command line, or a study's value
---@param default any
---@return any value of the default's type
local function convert(name, value, default)
  local converted, expected
  if type(default) == "number" then
    converted, expected = tonumber(value), "a number"
  elseif type(default) == "boolean" then
    converted, expected = text.boolean(value), "true or false"
  elseif type(default) == "string" then
    converted = tostring(value)
  elseif default == nil then
    converted = tonumber(value) or value
  else
    converted, expected = require("benchlua.util.json").decode(tostring(value)), "JSON"
  end
  if converted == nil or converted ~= converted then
    errors.usage("parameter `%s` must be %s, not `%s`", name, expected, tostring(value))
  end
  return converted
end

---@generic T
---@param name string
---@param default T also decides the type
---@param help? string
---@return T
function params.declare(name, default, help)
  if type(name) ~= "string" or not name:find("^[%a_][%w_-]*$") then
    errors.misuse('bl.param needs a name of letters, digits, _ and -, as in bl.param("context", 1024)')
  elseif not given then
    errors.misuse("call bl.param at the top of the scenario, not during the run")
  end
  local value = default
  if given and given[name] ~= nil then value = convert(name, given[name], default) end
  if secrets.is_secret_name(name) then
    secrets.add(value)
    secrets.add(default)
  end
  declared.values[name], declared.help[name] = value, help or ""
  return value
end

---Runs a scenario's code with these values.
---@param values table<string, any>
---@param chunk function
---@param implied? fun(result: any): table<string, boolean> further parameters, which have no default
---@return any result
---@return Declared
function params.with(values, chunk, implied)
  given, declared = values, { values = {}, help = {} }
  local ok, result = errors.run_file(chunk)
  for name in pairs(ok and implied and implied(result) or {}) do
    -- Only what reads as a plain number is one: 007 and 1e3 may be names, and must reach a command as they are.
    local value = tostring(values[name])
    local is_text = values[name] and (#value > 14 or value:find("^0%d") or not value:find("^%-?%d+%.?%d*$"))
    if not declared.help[name] then params.declare(name, is_text and "" or nil) end
  end
  given = nil
  if not ok then error(result, 0) end
  for _, name in ipairs(text.sorted_keys(values)) do
    if not declared.help[name] then
      local flag = (name == "rate" or name == "concurrency") and ("use --%s"):format(name)
      local hint = flag or text.suggest(name, text.sorted_keys(declared.help))
      errors.usage("the scenario has no parameter `%s`; %s", name, hint)
    end
  end
  return result, declared
end

return params
