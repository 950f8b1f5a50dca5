-- Copying and merging plain data.
local tables = {}

---@generic T: table
---@param source T
---@return T
function tables.copy(source)
  local copy = {}
  for key, value in pairs(source) do
    copy[key] = value
  end
  return copy
end

---@param ... table
---@return table union in which later ones win
function tables.union(...)
  local all = {}
  for _, set in ipairs({ ... }) do
    for name, value in pairs(set) do
      all[name] = value
    end
  end
  return all
end

---@generic T
---@param value T
---@param replacements? table<any, any> for values that are not tables
---@param seen? table<table, table>
---@return T
function tables.deep_copy(value, replacements, seen)
  if type(value) ~= "table" then return replacements and replacements[value] or value end
  seen = seen or {}
  if not seen[value] then
    seen[value] = setmetatable({}, getmetatable(value))
    for key, member in pairs(value) do
      seen[value][key] = tables.deep_copy(member, replacements, seen)
    end
  end
  return seen[value]
end

---@param value any
---@return boolean
local function is_map(value)
  return type(value) == "table" and value[1] == nil and getmetatable(value) == nil
end

---Maps merge at every depth; anything else replaces. Neither argument changes.
---@param base table
---@param extra table
---@return table
function tables.merge(base, extra)
  local merged = tables.copy(base)
  for key, value in pairs(extra) do
    merged[key] = is_map(value) and is_map(base[key]) and tables.merge(base[key], value) or value
  end
  return merged
end

---Whether both hold the very same values; nil equals only nil.
---@param a? table
---@param b? table
---@return boolean
function tables.same(a, b)
  if not (a and b) then return a == b end
  for key, value in pairs(a) do
    if b[key] ~= value then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

return tables
