-- Names the fields of a file's rows that reach no request, each once.
local log = require("benchlua.util.log")
local loose = require("benchlua.util.loose")
local shapes = require("benchlua.datasets.shared.shapes")
local text = require("benchlua.util.text")

-- Some files have data in their keys.
local MAX_NAMED = 30

---@class UnusedFields
---@field private rows bl.Rows
---@field private seen table<string, boolean>
---@field private count integer
---@field private checked boolean
---@field private pending? string[] until the report; after it, each is named as it is met
local Unused = {}
Unused.__index = Unused

---@private
---@param row integer
---@param key string a loose name, or one such as "body.model"
---@param wanted? string the type that the field should have had
function Unused:name(row, key, wanted)
  local name = key
  for spelling in pairs(self.rows:get(row)) do
    if loose.name(spelling) == key then name = text.clip(spelling, 40) end
  end
  local meant = not wanted and text.nearest(name, shapes.FIELD_NAMES, #name < 5 and 0 or #name < 9 and 1 or 2)
  local why = wanted and ("must be " .. wanted)
    or key == "body.stream" and "is set by the run: see `target.stream`"
    or meant and loose.name(meant) ~= key and ("may be a misspelt `%s`"):format(meant)
  if why then
    -- Finding the line would read a large file in the middle of the load.
    local place = self.pending and self.rows:where(row) or ("%s, row %d"):format(self.rows.path, row)
    log.warn("%s: `%s` is not used; it %s", place, name, why)
  elseif self.checked then
    return
  elseif self.pending then
    table.insert(self.pending, "`" .. name .. "`")
  else
    log.note("%s, row %d: `%s` is not used", self.rows.path, row, name)
  end
end

---@param row integer
---@param entry Entry
function Unused:add(row, entry)
  for key, value in pairs(entry.unused or {}) do
    local wanted = entry.mistyped and entry.mistyped[key]
    local finding = wanted and key .. " " .. wanted or key
    if not self.seen[finding] and value ~= "" and self.count < MAX_NAMED then
      self.seen[finding], self.count = true, self.count + 1
      self:name(row, key, wanted)
    end
  end
end

--- Call it when the rows that are checked before the load have been added.
function Unused:report()
  local names = self.pending
  self.pending = nil
  if not (names and names[1]) then return end
  table.sort(names)
  log.note(
    "%s: not used: %s%s; a row's `extra` goes into the body, and its `tags` into the results",
    self.rows.path,
    table.concat(names, ", "),
    self.count == MAX_NAMED and " and perhaps more" or ""
  )
end

---@param rows bl.Rows
---@param checked boolean a `check` gets each row, and may read any field
---@return UnusedFields
return function(rows, checked)
  return setmetatable({ rows = rows, checked = checked, seen = {}, count = 0, pending = {} }, Unused)
end
