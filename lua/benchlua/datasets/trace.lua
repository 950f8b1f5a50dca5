-- bl.datasets.trace: the times, lengths and shared prefixes of recorded traffic, with made-up text.
local bl = require("benchlua")
local drops = require("benchlua.datasets.shared.drops")
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local source = require("benchlua.datasets.shared.source")
local synthetic = require("benchlua.datasets.shared.synthetic")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local trace_rows = require("benchlua.datasets.shared.trace_rows")
local units = require("benchlua.util.units")

local WHAT = "bl.datasets.trace"

local FIELDS = {
  from = { type = "time", default = 0 },
  to = "time",
  max_input_tokens = { type = "integer", min = 1 },
  max_total_tokens = { type = "integer", min = 2 },
  repeats = "boolean",
  block_tokens = { type = "integer", default = 512, min = 1 },
  columns = "table",
  time_unit = { type = "string", one_of = { "d", "s", "ms", "us", "ns" } },
  date_order = { type = "string", one_of = { "dmy", "mdy" } },
  decimal_mark = { type = "string", one_of = { ".", "," } },
}

local COLUMN_FIELDS =
  { time = "string", input_tokens = "string", output_tokens = "string", hash_ids = "string" }

---@class Replay
---@field trace TraceRows
---@field rows integer[] the usable ones
---@field times number[] theirs, from the first
---@field drops Drops

---@param rows bl.Rows
---@param row integer
---@param input integer
---@param ids any[]?
---@param block_tokens integer
local function check_blocks(rows, row, input, ids, block_tokens)
  if not ids or #ids <= math.ceil(input / block_tokens) then return end
  errors.usage(
    "%s: %d hash ids are too many for %d tokens in blocks of %d; set block_tokens to this trace's block size",
    rows:where(row),
    #ids,
    input,
    block_tokens
  )
end

--- Logs are often written as requests end, so a few steps back are normal. Many mean another order.
---@param rows bl.Rows
---@param late { count: integer, row: integer?, worst_s: number }
---@param usable integer
local function report_disorder(rows, late, usable)
  if late.count == 0 then return end
  local finding = ("%s: time goes backwards in %s of %s rows, by up to %s"):format(
    rows:where(late.row --[[@as integer]]),
    text.thousands(late.count),
    text.thousands(usable),
    units.duration(late.worst_s)
  )
  if late.count * 2 > usable then errors.usage("%s; sort the trace by time, oldest first", finding) end
  log.warn("%s; each of them is sent together with the row before it", finding)
end

--- Reads and checks every row up to the end of the window.
---@param rows bl.Rows
---@param options table
---@return Replay
local function read_trace(rows, options)
  local replay = { rows = {}, times = {}, drops = drops.new(rows) }
  replay.trace = rows:count() > 0 and trace_rows.new(rows, options)
  local late, read = { count = 0, worst_s = 0 }, 0
  local origin, start, latest = nil, nil, 0
  for row = 1, rows:count() do
    local time, input, output, ids = replay.trace:get(row)
    origin = origin or time
    time = math.floor((time - origin) * 1e9 + 0.5) / 1e9
    if options.to and time >= options.to then break end
    read = row
    check_blocks(rows, row, input, ids, options.block_tokens)
    local why = math.max(time, latest) < options.from and "before `from`"
      or output == 0 and "without output"
      or input == 0 and "without input"
      or drops.outside_limits(input, output, options)
    if why then
      replay.drops:add(why, row)
    else
      if time < latest then
        late.count, late.row, late.worst_s =
          late.count + 1, late.row or row, math.max(late.worst_s, latest - time)
      end
      latest = math.max(latest, time)
      start = start or latest
      replay.rows[#replay.rows + 1], replay.times[#replay.times + 1] = row, latest - start
    end
  end
  replay.drops:report(read)
  report_disorder(rows, late, #replay.rows)
  return replay
end

--- Equal hash ids give equal blocks. What the server adds comes off the end, so that the blocks stay whole.
---@param ids any[]
---@param tokens integer
---@param block_tokens integer
---@param replay_key string
---@return Piece[]
local function blocks(ids, tokens, block_tokens, replay_key)
  local pieces = {}
  for _, id in ipairs(ids) do
    if tokens == 0 then break end
    local key = ("%s block %s"):format(replay_key, type(id) == "number" and ("%.0f"):format(id) or id)
    pieces[#pieces + 1] = { tokens = math.min(tokens, block_tokens), key = key }
    tokens = tokens - pieces[#pieces].tokens
  end
  if tokens > 0 then pieces[#pieces + 1] = { tokens = tokens } end
  return pieces
end

---@param replay Replay
---@param options table
---@param ctx table
---@param key string
---@return table
local function make_item(replay, options, ctx, key)
  local usable = #replay.rows
  local round, place = math.floor((ctx.index - 1) / usable), (ctx.index - 1) % usable + 1
  local _, input, output, ids = replay.trace:get(replay.rows[place])
  local own, total = lengths.budget(ctx, input, options)
  local item =
    synthetic.item(ctx, options, blocks(ids or {}, own, options.block_tokens, key .. round), total, output)
  -- A further round starts one mean gap after the last row.
  local round_s = replay.times[usable] * usable / math.max(usable - 1, 1)
  item.at = replay.times[place] + round * round_s
  return item
end

---@param given table
---@return function dataset
return function(given)
  local options = schema.check(given, tables.union(synthetic.FIELDS, source.FIELDS, FIELDS), WHAT)
  options.columns = schema.check(options.columns, COLUMN_FIELDS, WHAT .. ": columns")
  if options.to and options.to <= options.from then errors.misuse("%s: `to` must be after `from`", WHAT) end
  local open = source.opener(options, source.TRACES, WHAT)
  local replay ---@type Replay

  local function size()
    replay = replay or read_trace(open(trace_rows.expected_columns(options.columns)), options)
    return #replay.rows
  end
  local own_key = synthetic.own_key()

  return bl.dataset({
    name = "trace",
    options = options,
    size = size,
    item = function(ctx)
      local usable = size()
      -- A duration only caps a replay, while a number of requests is a promise.
      local repeats = options.repeats or (options.repeats == nil and (ctx.requests or 0) > usable)
      if ctx.index > usable and not repeats then return nil end
      if repeats and math.max(ctx.index, ctx.requests or 0) > usable then
        log.warn_once(
          "repeats " .. (options.path or options.name),
          "the trace has %s usable rows, so its times and lengths repeat, with new text",
          text.thousands(usable)
        )
      end
      return make_item(replay, options, ctx, own_key(ctx) .. "trace ")
    end,
  })
end
