-- Works out a file's format and, for a table, its separator and header.
local lists = require("benchlua.util.lists")
local loose = require("benchlua.util.loose")

local M = {}

local SAMPLE_ROWS = 60
local FENCE_WITHIN_LINES, FENCE_WITHIN_BYTES = 5, 4096
local ONE_COLUMN = "\n"
local DELIMITERS = { ",", "\t", ";", "|", ONE_COLUMN }
local FORMAT_OF_EXTENSION = { json = "json", jsonl = "json", ndjson = "json", csv = "csv", tsv = "csv" }

-- Common column names that are unlikely to be a whole cell of data.
local USUAL_COLUMNS = { "prompt", "instruction", "messages", "timestamp" }

---@class SampledRecord
---@field cells string[]
---@field start number
---@field delimiter string
---@field known integer how many of its cells are expected column names
---@field agreeing integer how many sampled records are as wide

---@param index RowIndex
---@param delimiter string
---@param expected table<string, boolean>
---@return SampledRecord[]
local function sample(index, delimiter, expected)
  index:build({ format = "csv", delimiter = delimiter }, SAMPLE_ROWS)
  local records, of_width = {}, {}
  for row = 1, index.count do
    local cells, known = index:cells(row) or { "" }, 0
    for _, cell in ipairs(cells) do
      if #cell < 100 and expected[loose.name(cell)] then known = known + 1 end
    end
    -- "2,query" is a row of data whose prompt happens to be a column's name.
    if row > 1 and known == 1 and #cells > 1 and tonumber(cells[1]) then known = 0 end
    -- Excel reads a first line of "sep=;" as the separator's name.
    if row > 1 or not cells[1]:find("^sep=.?$") then
      records[#records + 1] =
        { cells = cells, start = index:offset(row), delimiter = delimiter, known = known }
      of_width[#cells] = (of_width[#cells] or 0) + 1
    end
  end
  for _, record in ipairs(records) do
    record.agreeing = of_width[#record.cells]
  end
  return records
end

--- A title fills one cell, and data has numbers. A header may leave its first and last cell empty.
---@param cells string[]
---@return boolean
local function looks_like_header(cells)
  local filled = 0
  for i, cell in ipairs(cells) do
    if tonumber(cell) or (cell == "" and i > 1 and i < #cells) then return false end
    if cell ~= "" then filled = filled + 1 end
  end
  return filled >= 2
end

---@param records SampledRecord[]
---@return SampledRecord?
local function header_by_names(records)
  local best
  for _, record in ipairs(records) do
    local known = best and best.known or 0
    if record.known > known or (best and record.known == known and #record.cells > #best.cells) then
      best = record
    end
  end
  return best
end

--- The first record that looks like a header and is as wide as most of the rest.
---@param records SampledRecord[]
---@return SampledRecord?
local function header_by_shape(records)
  local first_wide
  for position, record in ipairs(records) do
    if #record.cells > 1 and record.agreeing * 2 >= #records - position + 1 and record.agreeing > 1 then
      if looks_like_header(record.cells) then return record end
      first_wide = first_wide or record
      if position > 10 then break end
    end
  end
  return first_wide
end

---@param index RowIndex
---@param options RowsOptions
---@return SampledRecord? named the best header with an expected name in it
---@return SampledRecord? shaped the best guess without names
local function find_header(index, options)
  local expected = lists.set(lists.map(options.expect or USUAL_COLUMNS, loose.name))
  local named, shaped, first = {}, nil, nil
  for _, delimiter in ipairs(options.delimiter and { options.delimiter } or DELIMITERS) do
    local records = sample(index, delimiter, expected)
    if options.header_line then
      while records[1] and index:line_at(records[1].start) < options.header_line do
        table.remove(records, 1)
      end
      records = { records[1] }
    end
    named[#named + 1] = header_by_names(records)
    local guess = header_by_shape(records)
    if guess and (not shaped or guess.agreeing > shaped.agreeing) then shaped = guess end
    if records[1] and (not first or #records[1].cells > #first.cells) then first = records[1] end
  end
  return header_by_names(named), shaped or first
end

---@param header SampledRecord?
---@return RowLayout
local function table_layout(header)
  if not header then return { format = "csv", names = {} } end
  -- With one column no separator means anything, so a comma in a prompt needs no quotes.
  local delimiter = #header.cells == 1 and ONE_COLUMN or header.delimiter
  return { format = "csv", delimiter = delimiter, names = header.cells, start = header.start }
end

--- A prompt may open with a bracket too, as in "[INST]": JSON has a key, a string or a row behind it.
---@param index RowIndex
---@return boolean
local function starts_as_json(index)
  index:build({ format = "text" }, 2)
  local head = (index.count > 0 and index:text(1) or "") .. (index.count > 1 and index:text(2) or "")
  return (head:find('^%s*{%s*"') or head:find('^%s*%[%s*["{[]') or head:find("^%s*%[%s*%]%s*$")) ~= nil
end

--- Rows that were copied from a chat or a README keep their Markdown fence, perhaps with a sentence around it.
--- A prompt may hold a fence too, so one below the first line counts only if it names the file's own format,
--- and in plain text it must span the whole file.
---@param index RowIndex
---@param format string?
---@return string? format that the fence names
local function look_inside_fence(index, format)
  index.span = { stop = FENCE_WITHIN_BYTES } -- a JSON array may be one line of a gigabyte
  index:build({ format = "text" }, FENCE_WITHIN_LINES)
  local first, named
  for row = 1, index.count do
    local line = index:text(row) or ""
    local tag = line:match("^```%s*(%a*)$")
    named = tag and FORMAT_OF_EXTENSION[tag:lower()]
    first = tag and (row == 1 or (named and named == format)) and row
    if first or line:find('"') then break end
  end
  index.span = {}
  if not first then return nil end
  index:build({ format = "text" })
  local last = index.count
  while last > first and index:text(last) ~= "```" do
    last = last - 1
  end
  if last > first + 1 and (last == index.count or (format or named or "text") ~= "text") then
    index.span = { start = index:offset(first + 1), stop = index:offset(last) }
    return named
  end
end

---@param index RowIndex
---@param path string
---@param options RowsOptions
---@return RowLayout
function M.detect(index, path, options)
  local extension = path:lower():gsub("%.gz$", ""):gsub("%.zstd?$", ""):match("%.(%w+)$")
  local format = options.format or FORMAT_OF_EXTENSION[extension]
  if not format and (options.delimiter or options.header_line) then format = "csv" end
  local fenced = look_inside_fence(index, format)
  format = format or fenced
  if not format and starts_as_json(index) then format = "json" end
  if format == "json" or format == "text" then return { format = format } end
  local named, shaped = find_header(index, options)
  if format == "csv" then return table_layout(named or shaped) end
  -- Spreadsheets save tab-separated tables as .txt.
  if named and #named.cells > 1 and named.agreeing * 2 > index.count then return table_layout(named) end
  return { format = "text" }
end

return M
