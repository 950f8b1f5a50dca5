-- Checks a table of options against the fields that it may have.
local errors = require("benchlua.util.errors")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local schema = {}

---@class benchlua.FieldRule
---@field type? string alternatives joined by "|"
---@field default? any
---@field required? boolean
---@field min? number
---@field above? number an exclusive minimum
---@field max? number
---@field one_of? any[]

local DESCRIPTIONS = {
  integer = "a whole number",
  time = "a time (" .. units.TIME_HINT .. ")",
  callable = "a function",
  boolean = "true or false",
  string = "text",
}

---@param value any
---@param kind string
---@return any accepted the value, converted if it is a time; nil if it is of another kind
local function accept(value, kind)
  if kind == "time" then return units.seconds(value) end
  local matches = kind == "any" or type(value) == kind and value == value
  if kind == "integer" then
    matches = type(value) == "number" and value % 1 == 0
  elseif kind == "callable" then
    matches = type(value) == "function" or type(value) == "table" and (getmetatable(value) or {}).__call
  elseif kind == "list" then
    matches = type(value) == "table" and #value == #text.sorted_keys(value)
  end
  if matches then return value end
end

---Lua keeps no line for a table's fields, so look in the source, from the line of the call on.
---@param names string[] the fields that lead to the one at fault
---@return string prefix "file:line: ", or ""
local function place_of(names)
  local file, call_line = errors.user_place()
  if not file then return "" end
  local lines, source = {}, io.open(file, "rb")
  if source then
    for line in (source:read("*a") or ""):gmatch("([^\n]*)\n?") do
      lines[#lines + 1] = line:gsub("%-%-.*", "")
    end
    source:close()
  end
  local found = call_line --[[@as integer]]
  for _, name in ipairs(names) do
    local pattern = "%f[%w_]" .. name:gsub("%p", "%%%0") .. "[\"'%]%s]*=[^=]"
    for step = 0, #lines - 1 do
      local number = (found - 1 + step) % #lines + 1
      if (lines[number] .. " "):find(pattern) then
        found = number
        break
      end
    end
  end
  return ("%s:%d: "):format(file, found)
end

---Raises an error about a field, at its line in the user's file.
---@param what string such as "load.warmup" or "bl.datasets.random"
---@param field any
---@param format string
---@param ... any
function schema.refuse(what, field, format, ...)
  local names = text.split(what:find("^bl%.") and "" or what, "[%a_][%w_-]*")
  names[#names + 1] = type(field) == "string" and field or nil
  errors.usage("%s%s: %s", place_of(names), what, format:format(...))
end

---@param value any
---@return string
local function shown(value)
  if type(value) == "string" then return ('"%s"'):format(text.clip(value, 40)) end
  return (type(value) == "table" or type(value) == "function") and "a " .. type(value) or tostring(value)
end

---@param value any
---@param rule benchlua.FieldRule
---@return any accepted
---@return string? expected what it should have been
local function check_value(value, rule)
  local accepted, expected = nil, {}
  for kind in (rule.type or "any"):gmatch("[^|]+") do
    expected[#expected + 1] = DESCRIPTIONS[kind] or ("a " .. kind)
    if accepted == nil then accepted = accept(value, kind) end
  end
  if accepted == nil then
    return nil, table.concat(expected, " or ")
  elseif type(accepted) == "number" then
    local broken = rule.min and accepted < rule.min and "at least " .. rule.min
      or rule.above and accepted <= rule.above and "above " .. rule.above
      or rule.max and accepted > rule.max and "at most " .. rule.max
    if broken then return nil, broken end
  end
  local choices = {}
  for i, choice in ipairs(rule.one_of or {}) do
    if choice == accepted then return accepted end
    choices[i] = shown(choice)
  end
  return accepted, choices[1] and "one of " .. table.concat(choices, ", ")
end

---@param options any nil counts as an empty table
---@param fields table<string, string|benchlua.FieldRule>
---@param what string names the table in errors
---@return table checked a copy, with defaults filled in and times in seconds
function schema.check(options, fields, what)
  if options ~= nil and type(options) ~= "table" then
    schema.refuse(what, nil, "expected a table of fields, not %s", shown(options))
  end
  options = options or {}
  if getmetatable(options) and options.rng and options.index then
    errors.usage("%s is given where what it makes is wanted: call it, as in %s({})", what, what)
  end
  local checked, names = {}, text.sorted_keys(fields)
  for _, name in ipairs(text.sorted_keys(options)) do
    if fields[name] == nil then
      schema.refuse(what, name, "unknown field `%s`; %s", tostring(name), text.suggest(tostring(name), names))
    end
  end
  for _, name in ipairs(names) do
    local field = fields[name]
    local rule = type(field) == "table" and field or { type = field }
    if options[name] ~= nil then
      local accepted, expected = check_value(options[name], rule)
      if expected then
        schema.refuse(what, name, "`%s` must be %s, not %s", name, expected, shown(options[name]))
      end
      checked[name] = accepted
    elseif rule.required then
      schema.refuse(what, nil, "`%s` is required", name)
    else
      checked[name] = rule.default
    end
  end
  return checked
end

return schema
