-- Reads the rows of a trace: finds its columns, and how its numbers and times are spelled.
local dates = require("benchlua.datasets.shared.dates")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local loose = require("benchlua.util.loose")
local numbers = require("benchlua.datasets.shared.numbers")
local text = require("benchlua.util.text")

local M = {}

-- By loose name: Azure's, BurstGPT's, Mooncake's, then what other logs use.
local COLUMNS = {
  time = { "timestamp", "time", "at", "arrivedat", "arrivaltime" },
  input_tokens = { "contexttokens", "requesttokens", "inputlength", "inputtokens", "prompttokens" },
  output_tokens = { "generatedtokens", "responsetokens", "outputlength", "outputtokens", "completiontokens" },
  hash_ids = { "hashids" },
}
local NEEDED = { "time", "input_tokens", "output_tokens" }

-- `options.messages` replaces these for a command whose flags have other names.
local MESSAGES = {
  no_column = '%s: no column holds the %s (the columns are: %s); name it, as in columns = { %s = "..." }',
  bad_cell = "%s: %s `%s` %s",
}

local PER_SECOND = { d = 1 / 86400, s = 1, ms = 1e3, us = 1e6, ns = 1e9 }
local MAX_TOKENS = 1e8
local SAMPLE_ROWS = 1000

---@class TraceRows
---@field package rows bl.Rows
---@field package columns table<string, string>
---@field package messages table<string, string>
---@field package decimal_mark? string
---@field package per_second? number
---@field package read_date? fun(cell: any): number?, string?
local Trace = {}
Trace.__index = Trace

---@param named table<string, string>
---@return string[]
function M.expected_columns(named)
  local names = {}
  for role, usual in pairs(COLUMNS) do
    lists.append(names, named[role] and { named[role] } or usual)
  end
  return names
end

---@param rows bl.Rows
---@param options table
---@return table<string, string> by role, as the file spells them
local function find_columns(rows, options)
  local named = options.columns
  local first, present, columns = rows:get(1), {}, {}
  local fields = type(first) == "table" and text.sorted_keys(first) or {}
  for _, name in ipairs(fields) do
    present[loose.name(tostring(name))] = name
  end
  for role, usual in pairs(COLUMNS) do
    for _, name in ipairs(named[role] and { loose.name(named[role]) } or usual) do
      columns[role] = columns[role] or present[name]
    end
  end
  -- In a table every row has every column, but in JSON some rows may lack their ids.
  for i = 2, named.hash_ids and not columns.hash_ids and math.min(rows:count(), SAMPLE_ROWS) or 0 do
    local row = rows:get(i)
    if type(row) == "table" and row[named.hash_ids] then columns.hash_ids = named.hash_ids end
  end
  for _, role in ipairs(named.hash_ids and { "hash_ids", unpack(NEEDED) } or NEEDED) do
    if not columns[role] and not (role == "time" and options.untimed) then
      errors.usage(
        (options.messages or MESSAGES).no_column,
        rows:where(1),
        role,
        text.clip(table.concat(fields, ", "), 300),
        role
      )
    end
  end
  columns.hash_ids = columns.hash_ids or "hash_ids"
  return columns
end

---@package
---@param row any
---@param role string
---@return any
function Trace:cell(row, role)
  local name = self.columns[role]
  if type(row) ~= "table" or not name then return nil end
  return row[name] or loose.fields(row)[loose.name(name)]
end

---@package
---@return string?
function Trace:find_decimal_mark()
  if not self.rows.columns then return "." end
  for i = 1, math.min(self.rows:count(), SAMPLE_ROWS) do
    local row = self.rows:get(i)
    for _, role in ipairs(NEEDED) do
      local mark = numbers.decimal_mark_of(self:cell(row, role), role ~= "time")
      if mark then return mark end
    end
  end
  -- Where the decimal mark is a comma, spreadsheets separate cells by semicolons.
  return self.rows.delimiter == "," and "." or nil
end

--- Whether 01/02/2024 is in January matters only if the trace has a second date.
---@package
---@return "dmy"|"mdy"|nil
function Trace:find_date_order()
  local first_date, other_row
  for i = 1, self.rows:count() do
    local date, order = dates.day_month_order(self:cell(self.rows:get(i), "time"))
    if order or (not date and i == 1) then return order end
    first_date = first_date or date
    other_row = other_row or (date and date ~= first_date and i)
  end
  if other_row then
    errors.usage(
      '%s: no date shows whether %s has the day or the month first; set date_order = "dmy" or "mdy"',
      self.rows:where(other_row),
      first_date
    )
  end
end

--- Mooncake counts milliseconds. So does any Unix time too large to be seconds, and so on.
---@package
---@param first number
---@return string
function Trace:find_time_unit(first)
  if first > 1e11 then return first > 1e17 and "ns" or first > 1e14 and "us" or "ms" end
  if self.rows.columns then dates.warn_of_spreadsheet_days(self.rows.path, first, 'set time_unit = "d"') end
  local mooncake = loose.name(self.columns.input_tokens) == "inputlength"
    and loose.name(self.columns.time) == "timestamp"
  if not mooncake or first >= 1e9 then return "s" end
  for i = 1, math.min(self.rows:count(), SAMPLE_ROWS) do
    local time = numbers.read(self:cell(self.rows:get(i), "time"), self.decimal_mark) or 0
    if time % 1 ~= 0 then
      local message =
        '%s: these columns usually count whole milliseconds, but here is %s; set time_unit = "s" or "ms"'
      errors.usage(message, self.rows:where(i), time)
    end
  end
  return "ms"
end

---@package
---@param i integer
---@param role string
---@param cell any
---@param why string?
function Trace:refuse(i, role, cell, why)
  local name = self.columns[role]
  if cell == nil or cell == "" then
    errors.usage("%s: the row has no %s; mend or remove it", self.rows:where(i), name)
  end
  local shown = type(cell) == "table" and json.encode(cell) or tostring(cell)
  errors.usage(self.messages.bad_cell, self.rows:where(i), name, text.clip(shown, 60), why)
end

---@param i integer
---@param row any
---@param role "input_tokens"|"output_tokens"
---@return integer
function Trace:count(i, row, role)
  local cell = self:cell(row, role)
  local count, why = numbers.read(cell, self.decimal_mark)
  if not count or count < 0 or count > MAX_TOKENS or count % 1 ~= 0 then
    self:refuse(i, role, cell, why or "is not a whole number of tokens from 0 to 100,000,000")
  end
  return count --[[@as integer]]
end

---@package
---@param i integer
---@param row any
---@return (string|number)[]?
function Trace:hash_ids(i, row)
  local cell = row[self.columns.hash_ids]
  if cell == nil or cell == "" then return nil end
  local ids = type(cell) == "string" and json.decode(cell) or cell
  local good = type(ids) == "table"
  for position, id in pairs(good and ids or {}) do
    good = good
      and type(position) == "number"
      and position <= #ids
      and (type(id) == "number" or type(id) == "string")
  end
  if not good then self:refuse(i, "hash_ids", cell, "is not a list of ids, such as [0, 1, 2]") end
  return ids
end

--- Stops the run at a broken row.
---@param i integer
---@return number seconds from any origin
---@return integer input_tokens
---@return integer output_tokens
---@return (string|number)[]? hash_ids
function Trace:get(i)
  local row = self.rows:get(i)
  local cell = self:cell(row, "time")
  local time, why
  if self.read_date then
    time, why = self.read_date(cell)
  else
    time, why = numbers.read(cell, self.decimal_mark)
    time = time and time / self.per_second
  end
  if not time then self:refuse(i, "time", cell, why) end
  ---@cast time -nil
  return time, self:count(i, row, "input_tokens"), self:count(i, row, "output_tokens"), self:hash_ids(i, row)
end

---@param rows bl.Rows with at least one row
---@param options table with `untimed`, the file needs no times, and only `count` can be used
---@return TraceRows
function M.new(rows, options)
  local trace = setmetatable({ rows = rows, columns = find_columns(rows, options) }, Trace)
  trace.messages = options.messages or MESSAGES
  trace.decimal_mark = options.decimal_mark or trace:find_decimal_mark()
  if options.untimed then return trace end
  local first = trace:cell(rows:get(1), "time")
  if type(first) == "string" and first:find(":") then
    trace.read_date = dates.reader(options.date_order or trace:find_date_order())
  else
    local unit = options.time_unit or trace:find_time_unit(numbers.read(first, trace.decimal_mark) or 0)
    trace.per_second = PER_SECOND[unit]
  end
  return trace
end

return M
