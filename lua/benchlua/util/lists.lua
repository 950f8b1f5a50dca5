-- The usual loops over a list. Where a list may be nil, it counts as empty.
local lists = {}

local NONE = {}

---@generic T
---@param list? T[]
---@param convert fun(item: T): any nil or false leaves the item out
---@return any[]
function lists.map(list, convert)
  local converted = {}
  for _, item in ipairs(list or NONE) do
    converted[#converted + 1] = convert(item) or nil
  end
  return converted
end

---@param list? table[]
---@param key any
---@return any[] values of the items that have one under `key`
function lists.pluck(list, key)
  return lists.map(list, function(item)
    return item[key]
  end)
end

---@param map table
---@param keys any[]
---@return any[] values that the map has under those keys
function lists.values(map, keys)
  return lists.map(keys, function(key)
    return map[key]
  end)
end

---@generic T
---@param list? T[]
---@param key any
---@param value any
---@return T[] items that have `value` under `key`
function lists.where(list, key, value)
  return lists.map(list, function(item)
    return item[key] == value and item
  end)
end

---@generic T
---@param list T[]
---@param unwanted T
---@return T[]
function lists.without(list, unwanted)
  return lists.map(list, function(item)
    return item ~= unwanted and item
  end)
end

---@generic T
---@param list? T[]
---@param count integer
---@return T[] at most that many
function lists.first(list, count)
  return table.move(list or NONE, 1, math.min(#(list or NONE), count), 1, {})
end

---Adds the items of the other lists to the first.
---@generic T: table
---@param list T
---@param ... any[]|nil|false
---@return T list
function lists.append(list, ...)
  for i = 1, select("#", ...) do
    for _, item in ipairs(select(i, ...) or NONE) do
      list[#list + 1] = item
    end
  end
  return list
end

---@param nested any[][]
---@return any[] items of all those lists
function lists.flatten(nested)
  local items = {}
  for _, list in ipairs(nested) do
    lists.append(items, list)
  end
  return items
end

---@param ... any
---@return any[] values those that are neither nil nor false
function lists.present(...)
  local values = {}
  for i = 1, select("#", ...) do
    values[#values + 1] = select(i, ...) or nil
  end
  return values
end

---@param list? any[]
---@return table<any, boolean>
function lists.set(list)
  local set = {}
  for _, item in ipairs(list or NONE) do
    set[item] = true
  end
  return set
end

---@generic T
---@param list? T[]
---@param wanted T
---@return boolean
function lists.contains(list, wanted)
  for _, item in ipairs(list or NONE) do
    if item == wanted then return true end
  end
  return false
end

---@generic T
---@param list T[]
---@return T[] the first of each value
function lists.unique(list)
  local kept, seen = {}, {}
  for _, item in ipairs(list) do
    kept[#kept + 1], seen[item] = not seen[item] and item or nil, true
  end
  return kept
end

---@generic T
---@param list? T[]
---@param by string|fun(item: T): any the key of an item's label, or what makes it; an item without one is left out
---@return any[] groups in the order of their first items; each is a list with a `label`
function lists.group(list, by)
  local groups, by_label = {}, {}
  for _, item in ipairs(list or NONE) do
    local label = type(by) == "string" and item[by] or type(by) == "function" and by(item)
    if label and not by_label[label] then
      by_label[label] = { label = label }
      groups[#groups + 1] = by_label[label]
    end
    if label then table.insert(by_label[label], item) end
  end
  return groups
end

---Sorts in place, the lowest first.
---@generic T: table
---@param list T
---@param key any
---@param tie_key? any decides between items that are equal under `key`
---@return T list
function lists.sort_by(list, key, tie_key)
  table.sort(list, function(a, b)
    return a[key] < b[key] or tie_key ~= nil and a[key] == b[key] and a[tie_key] < b[tie_key]
  end)
  return list
end

return lists
