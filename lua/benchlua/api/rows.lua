-- bl.rows: a JSON, JSON Lines, CSV or text file as numbered rows, without loading it.
local errors = require("benchlua.util.errors")
local installed = require("benchlua.api.installed")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local loose = require("benchlua.util.loose")
local native = require("benchlua.native.rows")
local row_layout = require("benchlua.api.row_layout")
local schema = require("benchlua.util.schema")

---@class RowsOptions
---@field format? "json"|"jsonl"|"csv"|"text" default: by extension, then by content
---@field encoding? string a name from `iconv -l`; default: detected
---@field delimiter? string
---@field header_line? integer
---@field expect? string[] column names that help to tell the header from a title

local FIELDS = {
  format = { type = "string", one_of = { "json", "jsonl", "csv", "text" } },
  encoding = "string",
  delimiter = "string",
  header_line = { type = "integer", min = 1, max = 50 },
  expect = "list",
}

-- A file may be one object that holds its rows under one of these keys.
local WRAPPERS = { "data", "rows", "prompts", "examples", "items", "records", "questions", "instances" }

---@class Rows: bl.Rows
---@field format "json"|"csv"|"text"
---@field package index RowIndex
---@field package row_metatable? table
---@field package wrapped? any[]
local Rows = {}
Rows.__index = Rows

---@param path string
---@param why string?
---@param line integer?
local function refuse(path, why, line)
  errors.usage("%s%s: %s", path, line and (":%d"):format(line) or "", why)
end

---@return integer
function Rows:count()
  return self.wrapped and #self.wrapped or self.index.count
end

---@package
---@param i any
---@return boolean
function Rows:has(i)
  if type(i) ~= "number" or i % 1 ~= 0 then
    error("a row number is a whole number, not " .. tostring(i), 3)
  end
  return i >= 1 and i <= self:count()
end

--- "file:line" of a row. It reads the file up to there, so it is for messages.
---@param i integer
---@return string
function Rows:where(i)
  if self.wrapped then return ("%s, row %d"):format(self.path, i) end
  return ("%s:%d"):format(self.path, self.index:line_at(self.index:offset(i)))
end

--- How far into the text a row starts, in bytes.
---@param i integer
---@return number
function Rows:offset(i)
  return self.wrapped and 0 or self.index:offset(i)
end

---@package
---@generic T
---@param value T?
---@return T
function Rows:unchanged(value)
  return value or refuse(self.path, "changed while it was in use; run again on a copy")
end

--- A row of JSON or text as it is in the file; a row of a table as JSON.
---@param i integer from 1
---@param lists? "short"|"counted" for recorded sessions; see native.rows
---@return string?
function Rows:raw(i, lists)
  if not self:has(i) then return nil end
  if self.wrapped or self.columns then return json.encode(self:get(i)) end
  return self:unchanged(self.index:text(i, lists))
end

--- A JSON value, a line of text, or a table's cells (strings) by column name. Nil past the end.
---@param i integer from 1
---@return any
function Rows:get(i)
  if not self:has(i) then return nil end
  if self.wrapped then return self.wrapped[i] end
  if self.columns then
    local cells, row = self:unchanged(self.index:cells(i)), {}
    for position, name in ipairs(self.columns) do
      if name ~= "" then row[name] = cells[position] end
    end
    return setmetatable(row, self.row_metatable)
  end
  local text = self:unchanged(self.index:text(i))
  if self.format == "text" then return text end
  local value, why = json.decode(text)
  if why then errors.usage("%s: %s", self:where(i), why) end
  return value
end

function Rows:close()
  self.wrapped = nil
  self.index:close()
end

---@package
---@param layout RowLayout
function Rows:read_header(layout)
  local spelling = {}
  for position, name in ipairs(layout.names) do
    if name ~= "" and spelling[loose.name(name)] then
      local renamed = ("%s.%d"):format(name, position)
      log.warn("%s has two columns named %s; the second is read as %s", self.path, name, renamed)
      layout.names[position], name = renamed, renamed
    end
    spelling[loose.name(name)] = name
  end
  self.columns, self.delimiter = layout.names, layout.delimiter
  self.row_metatable = {
    __index = function(row, name)
      return type(name) == "string" and rawget(row, spelling[loose.name(name)] or "") or nil
    end,
  }
  local line = self.index:line_at(layout.start or 0)
  if line > 1 and layout.start ~= self.index.span.start then
    log.note("%s: the header is on line %d; the lines above it are skipped", self.path, line)
  end
end

---@package
function Rows:unwrap()
  local only = self:count() == 1 and self:get(1)
  if type(only) ~= "table" or only.prompt or only.messages then return end
  for _, key in ipairs(WRAPPERS) do
    local list = only[key]
    if type(list) == "table" and (type(list[1]) == "table" or type(list[1]) == "string") then
      self.wrapped = list
      return
    end
  end
end

--- Checks the syntax of the whole file, and names the first broken row by line.
---@param path string relative to the scenario's folder
---@param options? RowsOptions
---@return Rows
return function(path, options)
  if type(path) ~= "string" then error("bl.rows takes the path of a file, not a " .. type(path), 2) end
  options = schema.check(options or {}, FIELDS, "bl.rows") --[[@as RowsOptions]]
  if options.format == "jsonl" then options.format = "json" end
  if options.delimiter and not options.delimiter:find('^[^"\r%z\128-\255]$') then
    errors.usage('%s: a delimiter is one ASCII character, such as ";" or "\\t"', path)
  end
  path = installed.resolve(path)
  local index, why, line = native.open(path, options.encoding)
  if not index then refuse(path, why, line) end
  ---@cast index -nil
  if index.guessed_1252 then
    log.warn("%s is not UTF-8 and is read as Windows-1252; set `encoding` if it is another", path)
  end
  local layout = row_layout.detect(index, path, options)
  if index.span.start then log.note("%s: only what is inside its Markdown fence is read", path) end
  why, line = index:build(layout)
  if why then refuse(path, why, line) end
  local rows = setmetatable({ path = path, format = layout.format, index = index }, Rows)
  if layout.names then rows:read_header(layout) end
  if layout.format == "json" then rows:unwrap() end
  return rows
end
