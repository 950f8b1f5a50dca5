-- A dataset of real prompts, wherever its rows come from: what `file`, `sharegpt` and `hf` have in common.
local bl = require("benchlua")
local dates = require("benchlua.datasets.shared.dates")
local entries = require("benchlua.datasets.shared.entries")
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local log = require("benchlua.util.log")
local loose = require("benchlua.util.loose")
local paths = require("benchlua.util.paths")
local picker = require("benchlua.datasets.shared.picker")
local shapes = require("benchlua.datasets.shared.shapes")
local text = require("benchlua.util.text")
local unused_fields = require("benchlua.datasets.shared.unused_fields")

local M = {}

M.FIELDS = {
  column = "string",
  map = "function",
  output_tokens = lengths.TYPE .. "|string",
  ignore_eos = "boolean",
  shuffle = "boolean",
  repeats = { type = "boolean", default = true },
  skip_broken = "boolean",
  media = { type = "boolean", default = true },
  turns = "boolean",
  min_turns = { type = "integer", min = 1 },
  max_turns = { type = "integer", min = 1 },
  min_input_tokens = { type = "integer", min = 0 },
  max_input_tokens = { type = "integer", min = 1 },
  min_output_tokens = { type = "integer", min = 1, default = 1 },
  max_total_tokens = { type = "integer", min = 2 },
  tags = "table",
  extra = "table",
}

local SAMPLE_ROWS = 20
-- The backends whose body is OpenAI's. Others spell the sampling settings their own way, or refuse them.
local OPENAI_BODIES = {
  openai = true,
  ["openai-chat"] = true,
  vllm = true,
  sglang = true,
  azure = true,
  lmdeploy = true,
  scalellm = true,
}
-- What a spreadsheet calls the row of sums under a table.
local TOTALS = { total = true, totals = true, grandtotal = true, sum = true }

--- Column names by which the header of a table is told from a title above it.
---@param options table
---@return string[]?
local function expected_columns(options)
  if options.column then return { options.column } end
  if options.map then return nil end
  return { "question", "problem", "query", "audio", unpack(shapes.SURE_COLUMNS) }
end

--- Settles on one column for the whole file, so that a row without it is broken rather than read otherwise.
---@param rows bl.Rows
---@param named string?
---@return string? column nil where the rows have a shape that needs no column
local function choose_column(rows, named)
  local present, objects = {}, 0
  for i = 1, math.min(rows:count(), SAMPLE_ROWS) do
    local row = rows:get(i)
    if type(row) == "table" and not row[1] then
      objects = objects + 1
      if type(row.body) == "table" and not named then return nil end
      for name in pairs(row) do
        present[loose.name(tostring(name))] = tostring(name)
      end
    end
  end
  if objects == 0 then return nil end
  for _, name in ipairs(named and { loose.name(named) } or shapes.SURE_COLUMNS) do
    if present[name] then return named end
  end
  if present.audio and not named then return nil end
  for _, name in ipairs(named and {} or shapes.LIKELY_COLUMNS) do
    if present[name] then
      log.note("%s: the prompts are taken from `%s`; `column` names another", rows.path, present[name])
      return present[name]
    end
  end
  local names = {}
  for i, key in ipairs(text.sorted_keys(present)) do
    names[i] = "`" .. text.clip(present[key], 40) .. "`"
  end
  return errors.usage(
    "%s: no usable row: none has %s. Its fields are %s; name the prompt's with `column`, or give a `map` function%s",
    rows:where(1),
    named and "`" .. named .. "`" or "`prompt`, `messages` or another known field",
    text.clip(table.concat(names, ", "), 400),
    rows.columns and '. A table needs a header; for one prompt a line, set format = "text"' or ""
  )
end

--- Returns a function that reads a row's entry, or says why there is none and whether the row is broken.
---@param rows bl.Rows
---@param options table
---@return fun(row: integer, sampling: boolean): Entry?, string?, boolean?
local function entry_reader(rows, options)
  local reading = {
    column = not options.map and choose_column(rows, options.column) or nil,
    delimiter = rows.delimiter,
    replies = options.output_tokens == "reply",
  }
  return function(row, sampling)
    reading.sampling = sampling
    local value = rows:get(row)
    local entry, why
    if options.map then
      local ran, item = xpcall(options.map, errors.explain, value, row)
      if not ran then return nil, "`map` failed: " .. tostring(item), true end
      if not item then return nil, "left out by `map`" end
      entry, why = shapes.mapped(item)
    elseif type(value) == "table" and value.truncated_cells then
      return nil, "cut short by the hub"
    else
      entry, why = shapes.read(value, reading)
    end
    if entry and row == 1 and rows.columns and entry.request.at then
      dates.warn_of_spreadsheet_days(rows.path, entry.request.at, "save the column as dates")
    end
    local closes_table = rows.columns and row == rows:count() and row > 1
    if entry and closes_table and TOTALS[loose.name(entry.turns[1] or "")] then
      return nil, "holding the table's totals"
    end
    if entry and not options.media then entry.media = nil end
    why = why or entries.locate_media(entry --[[@as Entry]], paths.dirname(rows.path))
    if why then return nil, why, true end
    return entry
  end
end

---@param name string
---@param options table checked against FIELDS
---@param open fun(expect: string[]?, ctx: table): bl.Rows
---@return function dataset
function M.dataset(name, options, open)
  local what, asked = "bl.datasets." .. name, options.output_tokens
  if options.column and options.map then errors.misuse("%s: give `column` or `map`, not both", what) end
  if type(asked) == "string" and asked ~= "reply" then
    errors.misuse('%s: output_tokens is a length or "reply", not "%s"', what, asked)
  end
  if (options.min_turns or options.max_turns) and not options.turns then
    errors.misuse("%s: min_turns and max_turns need turns = true", what)
  end
  local output_length = asked
      and asked ~= "reply"
      and lengths.parse(asked --[[@as Length]], what .. ": output_tokens")
    or nil
  local rows, read_entry

  -- Workloads that share this dataset each have their own order, and perhaps their own tokenizer.
  local pickers = {}
  local function picker_for(ctx)
    local key, tokenizer = ctx:shared_rng("rows"):float(), ctx.tokenizer
    if not pickers[key] then
      rows = rows or open(expected_columns(options), ctx)
      read_entry = read_entry or entry_reader(rows, options)
      local unused, sampling = unused_fields(rows, ctx.checked), OPENAI_BODIES[ctx.target.backend_name]
      pickers[key] = picker.new(rows, function(row)
        local entry, why, broken = read_entry(row, sampling)
        if entry then unused:add(row, entry) end
        return why or entries.reason_to_drop(assert(entry), options, tokenizer), broken
      end, ctx, options)
      unused:report()
    end
    return pickers[key]
  end

  return bl.dataset({
    name = name,
    options = options,
    size = function(ctx)
      return picker_for(ctx):one_pass()
    end,
    ---@param ctx table
    item = function(ctx)
      local row = picker_for(ctx):row(ctx.index)
      if not row then return nil end
      local entry, why = read_entry(row, OPENAI_BODIES[ctx.target.backend_name])
      if not entry then errors.usage("%s: was usable at first, but now: %s", rows:where(row), why) end
      local item = entries.item(entry, options, ctx, output_length)
      if ctx.checked and not item.row then item.row = rows:get(row) end
      return item
    end,
  })
end

return M
