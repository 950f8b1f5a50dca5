-- A row of a recording, as a format's reader gets it. It is read from its file whenever it is needed.
local bl = require("benchlua")
local dates = require("benchlua.datasets.shared.dates")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local M = {}

-- A folder may hold more files than a process can have open.
local MAX_OPEN = 32
local NAMES = { table = "a list or an object", string = "text", number = "a number" }
-- A number of this size or more is a Unix time in these units to the second. It holds from 1973 on.
local EPOCH_UNITS = { { 1e17, 1e9 }, { 1e14, 1e6 }, { 1e11, 1e3 }, { 1e8, 1 } }

---@class SessionFile
---@field path string
---@field encoding? string
---@field rows? Rows while it is open
---@field split? fun(row: table): table[]
---@field decode? fun(source: string): any, string? reads only the members that are needed for now
---@field lists? "short"|"counted" how much of its lists of hash ids is needed for now; nil: they are not looked for

local open_files, last_read, read_date = {}, {}, dates.reader(nil, 0)

---@param file SessionFile
---@return Rows
function M.rows_of(file)
  if not file.rows then
    file.rows = bl.rows(file.path, { format = "json", encoding = file.encoding }) --[[@as Rows]]
    table.insert(open_files, file)
    local oldest = #open_files > MAX_OPEN and table.remove(open_files, 1)
    if oldest then oldest.rows = oldest.rows:close() end
  end
  return file.rows
end

---@class SessionEntry: bl.Entry
---@field file SessionFile
---@field number integer of its row
---@field part? integer where the reader splits rows
local Entry = {}
Entry.__index = Entry

---@return string place such as "trace.jsonl:12"
function Entry:where()
  return M.rows_of(self.file):where(self.number)
end

---@param format string
---@param ... any
---@return any
function Entry:refuse(format, ...)
  return errors.usage("%s: %s", self:where(), text.clip(text.printable(format:format(...)), 400))
end

---@param value table
---@param lists table<integer, IdList> gains the lists of hash ids that were shortened, by their place in the row
---@return table<integer, IdList> lists
local function find_lists(value, lists)
  local mark = value.hash_list
  if mark and value.hash_ids then
    lists[mark[1]], value.hash_ids.kept, value.hash_list = value.hash_ids, mark[2] > 0 and mark[2] or nil, nil
  end
  for name, member in pairs(value) do
    if type(member) == "table" and name ~= "hash_ids" then find_lists(member, lists) end
  end
  return lists
end

---@return integer parts into which the reader splits its row
function Entry:count_parts()
  local file = self.file
  last_read = { file = file, decode = file.decode, number = self.number, parts = file.split(self:row()) }
  return #last_read.parts
end

---@param keep_nulls? boolean as `json.null`, for what is passed on
---@return table
function Entry:row(keep_nulls)
  local file = self.file
  if
    self.part
    and last_read.file == file
    and last_read.number == self.number
    and last_read.decode == file.decode
  then
    return last_read.parts[self.part]
  end
  local lists = not keep_nulls and file.lists or nil
  local source = M.rows_of(file):raw(self.number, lists) --[[@as string]]
  local row, why = (keep_nulls and json.decode_keeping_nulls or file.decode or json.decode)(source)
  if type(row) ~= "table" then self:refuse("%s", why or "a row must be a JSON object") end
  if lists == "short" and source:find('"hash_list":', 1, true) then
    local found = find_lists(row, {})
    for place, list in pairs(found) do
      list.earlier = list.kept and found[place - 1]
    end
  end
  if not self.part then return row end
  last_read = { file = file, decode = file.decode, number = self.number, parts = file.split(row) }
  return last_read.parts[self.part]
end

---@param object any the row, or a part of it
---@param name string
---@param wanted type
---@return any value nil if there is none
function Entry:optional(object, name, wanted)
  if type(object) ~= "table" then self:refuse("an object with `%s` was expected, not `%s`", name, object) end
  local value = wanted == "number" and tonumber(object[name]) or object[name]
  if value ~= nil and type(value) ~= wanted then
    self:refuse("`%s` must be %s, not %s", name, NAMES[wanted], json.encode(value))
  end
  return value
end

---@param object any
---@param name string
---@param wanted type
---@return any
function Entry:required(object, name, wanted)
  return self:optional(object, name, wanted) or self:refuse("`%s` is missing", name)
end

---@param value any a date and time, or a number
---@param per_second? number units of a number; by default told by its size
---@return number seconds
function Entry:time(value, per_second)
  local number = tonumber(value)
  if not (number and number - number == 0) then
    local seconds, why = read_date(value)
    return seconds or self:refuse("the time `%s` %s", value, why)
  end
  for _, unit in ipairs(EPOCH_UNITS) do
    per_second = per_second or number >= unit[1] and unit[2] or nil
  end
  return number / (per_second or 1)
end

---@param file SessionFile
---@param number integer
---@param part? integer
---@return SessionEntry
function M.new(file, number, part)
  return setmetatable(
    part and { file = file, number = number, part = part } or { file = file, number = number },
    Entry
  )
end

return M
