-- Judges JSON text by a JSON Schema, as far as structured output uses them. A problem never quotes
-- the text, since replies are private and the summary shows problems.
local bl = require("benchlua")
local log = require("benchlua.util.log")
local text = require("benchlua.util.text")

local M = {}

-- bl.json also takes NaN, Infinity and hexadecimal numbers.
local strict = require("cjson").new()
strict.decode_invalid_numbers(false)

-- stylua: ignore
local UNCHECKED = {
  "pattern", "patternProperties", "propertyNames", "if", "contains", "dependentRequired", "dependentSchemas",
  "unevaluatedProperties", "unevaluatedItems",
}
local MAX_DEPTH = 200

---@param value any
---@return string
local function type_of(value)
  if value == bl.json.null then return "null" end
  if type(value) ~= "table" then return type(value) end
  return (value[1] ~= nil or next(value) == nil and bl.json.encode(value) == "[]") and "array" or "object"
end

---@param list any[]
---@param test fun(member: any): any
---@return integer how many pass
local function count(list, test)
  local passed = 0
  for _, member in ipairs(list) do
    passed = passed + (test(member) and 1 or 0)
  end
  return passed
end

---@param value any
---@param kind string
---@return number? size that the limits on this kind of value apply to
local function size_of(value, kind)
  return kind == "number" and value
    or kind == "string" and select(2, value:gsub("[^\128-\191]", ""))
    or kind == "array" and #value
    or kind == "object" and #text.sorted_keys(value)
    or nil
end

local LIMITS = {
  number = { "minimum", "maximum" },
  string = { "minLength", "maxLength" },
  array = { "minItems", "maxItems" },
  object = { "minProperties", "maxProperties" },
}

---@param value any
---@param rule table
---@param kind string
---@return string? keyword that it breaks
local function broken_limit(value, rule, kind)
  local names, size = LIMITS[kind], size_of(value, kind)
  if not names then return nil end
  if size < (rule[names[1]] or size) then return names[1] end
  if size > (rule[names[2]] or size) then return names[2] end
  if kind == "number" then
    local times = value / (rule.multipleOf or math.huge)
    return value <= (tonumber(rule.exclusiveMinimum) or -math.huge) and "exclusiveMinimum"
      or value >= (tonumber(rule.exclusiveMaximum) or math.huge) and "exclusiveMaximum"
      or math.abs(times - math.floor(times + 0.5)) > 1e-9 and "multipleOf"
      or nil
  end
  local seen = {}
  for _, member in ipairs(kind == "array" and rule.uniqueItems and value or {}) do
    if seen[bl.json.encode(member)] then return "uniqueItems" end
    seen[bl.json.encode(member)] = true
  end
end

---@param value any
---@param rule table
---@param place string
---@return string? problem with the value itself, apart from its members
local function own_problem(value, rule, place)
  local kind, types = type_of(value), type(rule.type) == "string" and { rule.type } or rule.type
  local function is_of(wanted)
    return wanted == kind or wanted == "integer" and kind == "number" and value % 1 == 0
  end
  if types and count(types, is_of) == 0 then
    return ("%s is of type %s, not %s"):format(place, kind, table.concat(types, " or "))
  end
  local allowed = rule.enum or rule.const ~= nil and { rule.const }
  local written = allowed and bl.json.encode(value)
  local function is_same(member)
    return bl.json.encode(member) == written
  end
  if allowed and count(allowed, is_same) == 0 then
    return ("%s is not one of %s"):format(place, bl.json.encode(allowed))
  end
  for _, name in ipairs(kind == "object" and rule.required or {}) do
    if value[name] == nil then return ("%s lacks `%s`"):format(place, name) end
  end
  local keyword = broken_limit(value, rule, kind)
  return keyword and ("%s breaks %s = %s"):format(place, keyword, tostring(rule[keyword]))
end

---@param root table
---@param reference string such as "#/$defs/city"
---@return table|boolean
local function resolve(root, reference)
  local rule = reference:find("^#") and root or nil
  for name in reference:gmatch("/([^/]+)") do
    rule = type(rule) == "table" and rule[name:gsub("~1", "/"):gsub("~0", "~")] or nil
  end
  if not rule then error(("the schema has nothing at $ref %s"):format(reference), 0) end
  return rule
end

---@param rule table
---@param key string|integer
---@return table|boolean? rule for that member
local function rule_of_member(rule, key)
  if type(key) == "number" then return (rule.prefixItems or {})[key] or rule.items end
  local own = (rule.properties or {})[key]
  if own ~= nil or rule.patternProperties then return own end
  return rule.additionalProperties
end

---@param value any
---@param rule table|boolean?
---@param root table
---@param place string
---@param depth integer
---@return string? problem
local function problem_of(value, rule, root, place, depth)
  if type(rule) ~= "table" then return rule == false and place .. " is not allowed" or nil end
  if depth > MAX_DEPTH then return place .. " is nested too deeply" end
  local function problem_by(other)
    return problem_of(value, other, root, place, depth + 1)
  end
  local function fits(other)
    return not problem_by(other)
  end
  ---@type string|false|nil
  local problem = own_problem(value, rule, place)
    or rule["$ref"] and problem_by(resolve(root, rule["$ref"]))
    or rule.anyOf and count(rule.anyOf, fits) == 0 and place .. " fits none of anyOf"
    or rule.oneOf and count(rule.oneOf, fits) ~= 1 and place .. " does not fit exactly one of oneOf"
    or rule["not"] and fits(rule["not"]) and place .. " fits `not`"
  for _, other in ipairs(rule.allOf or {}) do
    problem = problem or problem_by(other)
  end
  for _, key in ipairs(type(value) == "table" and text.sorted_keys(value) or {}) do
    local inner = type(key) == "number" and ("%s[%d]"):format(place, key - 1) or place .. "." .. key
    problem = problem or problem_of(value[key], rule_of_member(rule, key), root, inner, depth + 1)
  end
  for _, keyword in ipairs(UNCHECKED) do
    if rule[keyword] then log.warn_once("schema " .. keyword, "a schema's `%s` is not checked", keyword) end
  end
  return problem or nil
end

---@param source string
---@param schema? table nil: any JSON will do
---@return string? problem
function M.problem(source, schema)
  if not pcall(strict.decode, source) then return "it is not JSON" end
  return schema and problem_of(bl.json.decode_keeping_nulls(source), schema, schema, "$", 1)
end

return M
