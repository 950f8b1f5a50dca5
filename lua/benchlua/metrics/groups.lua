-- Finds the tallies that a record's tags belong to: one for each tag, and one for each selection
-- of several tags that a figure names.
local text = require("benchlua.util.text")

local M = {}

-- A tag that is really an id would otherwise make memory grow with the run.
M.MAX_VALUES_PER_TAG = 200
M.MAX_GROUPS = 500

---@class Groups
---@field all any the tally of everything
---@field by_tag table<string, table<string, any>>
---@field selections { selector: string, tags: table<string, string>, tally: any }[]
---@field capped table<string, boolean> tags that had values left out
---@field matched any[] the result of the last `match`
---@field private make fun(): any
---@field private named table<string, table<string, boolean>> single tags that a figure names
---@field private value_counts table<string, integer>
---@field private count integer
local Groups = {}
Groups.__index = Groups

---@param make fun(): any makes an empty tally
---@param wanted Figure[] figures whose groups must exist, whatever the caps
---@return Groups
function M.new(make, wanted)
  local all = make()
  local groups = { all = all, matched = { all }, make = make, count = 0 }
  groups.by_tag, groups.selections, groups.capped, groups.named, groups.value_counts = {}, {}, {}, {}, {}
  local seen = {}
  for _, figure in ipairs(wanted) do
    local key, value = next(figure.tags or {})
    if key and value and not next(figure.tags, key) then
      groups.named[key] = groups.named[key] or {}
      groups.named[key][value] = true
    elseif key and not seen[figure.selector] then
      seen[figure.selector] = true
      table.insert(groups.selections, { selector = figure.selector, tags = figure.tags })
    end
  end
  return setmetatable(groups, Groups)
end

---@param key string
---@param value string
---@return boolean
function Groups:has_room(key, value)
  if self.named[key] and self.named[key][value] then return true end
  return self.count < M.MAX_GROUPS and (self.value_counts[key] or 0) < M.MAX_VALUES_PER_TAG
end

---Opens a record's new groups in order of their keys, so that the caps fall alike in every process.
---@param tags table<string, string>
function Groups:open(tags)
  for _, key in ipairs(text.sorted_keys(tags)) do
    local value, values = tags[key], self.by_tag[key] or {}
    if not values[value] and self:has_room(key, value) then
      self.by_tag[key], values[value] = values, self.make()
      self.count, self.value_counts[key] = self.count + 1, (self.value_counts[key] or 0) + 1
    end
  end
end

---@param tags table<string, string>
---@param wanted table<string, string>
---@return boolean
function M.has_all(tags, wanted)
  for key, value in pairs(wanted) do
    if tags[key] ~= value then return false end
  end
  return true
end

---@param tags table<string, string>
---@param key string
---@return any? tally
function Groups:find(tags, key)
  local values, value = self.by_tag[key], tags[key]
  if values and values[value] then return values[value] end
  if self:has_room(key, value) then self:open(tags) end
  local tally = self.by_tag[key] and self.by_tag[key][value]
  if not tally then self.capped[self.by_tag[key] and key or "others"] = true end
  return tally
end

---Leaves the tallies in `matched`, which is reused, so that counting a record makes no garbage.
---@param tags table<string, string>?
---@return integer count
function Groups:match(tags)
  if not tags then return 1 end
  local matched, count = self.matched, 1
  for key in pairs(tags) do
    local tally = self:find(tags, key)
    if tally then
      count = count + 1
      matched[count] = tally
    end
  end
  for _, selection in ipairs(self.selections) do
    if M.has_all(tags, selection.tags) then
      selection.tally = selection.tally or self.make()
      count = count + 1
      matched[count] = selection.tally
    end
  end
  return count
end

return M
