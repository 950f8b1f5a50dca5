-- The row index of src/store: a file's rows as text, counted from 1.
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("store/text_file", "store/rows", "store/id_lists")

local FORMATS = { json = "ROWS_JSON", csv = "ROWS_CSV", text = "ROWS_LINES" }

local LONG_ROW_BYTES = 8192

local size_out = ffi.new("size_t[1]")

---@class RowLayout
---@field format "json"|"csv"|"text"
---@field delimiter? string a line feed for a table of one column
---@field names? string[] the columns of a table; its first record is then the header, not a row
---@field start? number the byte to begin at

---@class RowIndex
---@field count integer
---@field guessed_1252 boolean
---@field span { start: number?, stop: number? } the bytes that hold the rows; by default, all
---@field private handle ffi.cdata*
local Index = {}
Index.__index = Index

---@param handle ffi.cdata*
---@return string why
---@return integer? line
local function problem(handle)
  local file = C.bl_rows_file(handle)
  return ffi.string(file.problem), file.problem_line > 0 and tonumber(file.problem_line) or nil
end

--- Finds the rows afresh. After a failure, those before the broken one can still be read.
---@param layout RowLayout
---@param sample_rows? integer stop after this many
---@return string? why
---@return integer? line
function Index:build(layout, sample_rows)
  local good = C.bl_rows_index(
    self.handle,
    ffi.new("RowsLayout", {
      format = FORMATS[layout.format],
      delimiter = (layout.delimiter or ","):byte(),
      columns = layout.names and #layout.names or 0,
      start = layout.start or self.span.start or 0,
      stop = self.span.stop or 0,
      sample_rows = sample_rows or 0,
    })
  )
  self.count = tonumber(C.bl_rows_count(self.handle)) --[[@as integer]]
  if not good then return problem(self.handle) end
end

--- C does not check the row number.
---@private
---@param row integer
---@return integer
function Index:position(row)
  assert(row >= 1 and row <= self.count, "no such row")
  return row - 1
end

---@param row integer
---@param lists? "short"|"counted" a long row's lists of hash ids lose what they repeat, or all but their length; see store/id_lists.h
---@return string? text nil if the file has changed since it was indexed
function Index:text(row, lists)
  local text = C.bl_rows_get(self.handle, self:position(row), size_out)
  if text == nil then return nil end
  if lists == "counted" or lists and size_out[0] > LONG_ROW_BYTES then
    text = C.bl_id_lists_shorten(text, size_out, lists == "counted")
  end
  return ffi.string(text, size_out[0])
end

---@param row integer
---@return string[]? cells nil if the file has changed since it was indexed
function Index:cells(row)
  local text = self:text(row)
  if not text then return nil end
  local cells, from = {}, 1
  while from <= #text do
    local stop = text:find("\255", from, true) --[[@as integer]]
    cells[#cells + 1], from = text:sub(from, stop - 1), stop + 1
  end
  return cells
end

---@param row integer
---@return number
function Index:offset(row)
  return tonumber(C.bl_rows_offset(self.handle, self:position(row))) --[[@as number]]
end

--- Reads the file up to there, so it is for messages.
---@param offset number
---@return integer
function Index:line_at(offset)
  return tonumber(C.bl_rows_line_at(self.handle, offset)) --[[@as integer]]
end

function Index:close()
  if self.handle then C.bl_rows_close(ffi.gc(self.handle, nil)) end
  self.handle, self.count = nil, 0
end

local M = {}

---@param path string
---@param encoding? string
---@return RowIndex? index
---@return string? why
---@return integer? line
function M.open(path, encoding)
  local handle = ffi.gc(C.bl_rows_open(path, encoding), C.bl_rows_close)
  local file = C.bl_rows_file(handle)
  if file.fd < 0 then return nil, problem(handle) end
  local index = { handle = handle, count = 0, span = {}, guessed_1252 = file.guessed_1252 }
  return setmetatable(index, Index), nil
end

return M
