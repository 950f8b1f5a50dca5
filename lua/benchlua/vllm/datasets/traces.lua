-- vLLM's datasets that take lengths from a production trace, and make up the prompts.
local common = require("benchlua.vllm.datasets.common")
local drops = require("benchlua.datasets.shared.drops")
local log = require("benchlua.util.log")
local open_rows = require("benchlua.api.rows")
local sample = require("benchlua.vllm.datasets.sample")
local synthetic = require("benchlua.vllm.datasets.synthetic")
local tables = require("benchlua.util.tables")
local trace_rows = require("benchlua.datasets.shared.trace_rows")
local twister = require("benchlua.vllm.random.twister")

local M = {}

-- No trace waits a year for its first request, so a later time is a date.
local YEAR_S = 365 * 24 * 3600

local BURSTGPT_COLUMNS = { input_tokens = "Request tokens", output_tokens = "Response tokens" }
local MESSAGES = {
  no_column = "%s: no column holds the %s (the columns are: %s); for timed_trace, see --help=timed-trace-label",
  bad_cell = '%s: `%s` must be a time, a count or a list of ids, in plain digits, not "%s"',
}

---@param rows bl.Rows
---@param options table of trace_rows
---@return TraceRows
local function open_trace(rows, options)
  if rows:count() == 0 then drops.new(rows):report(0) end
  return trace_rows.new(rows, tables.union(options, { messages = MESSAGES, time_unit = "s" }))
end

---@param path string
---@return { input: integer, output: integer }[]
local function burstgpt_lengths(path)
  local rows = open_rows(path, { expect = { "Model", "Request tokens", "Response tokens" } })
  local trace = open_trace(rows, { columns = BURSTGPT_COLUMNS, untimed = true })
  local usable, dropped = {}, drops.new(rows)
  for i = 1, rows:count() do
    local row = rows:get(i)
    local output = trace:count(i, row, "output_tokens")
    if row.Model ~= "GPT-4" or output < 1 then
      dropped:add(row.Model ~= "GPT-4" and "with a Model other than GPT-4" or "with no response tokens", i)
    else
      usable[#usable + 1] = { input = math.max(1, trace:count(i, row, "input_tokens")), output = output }
    end
  end
  dropped:report(rows:count())
  return usable
end

M.burstgpt = common.define({
  name = "burstgpt",
  fields = {
    path = sample.FIELDS.path,
    shuffle = sample.FIELDS.shuffle,
    oversample = sample.FIELDS.oversample,
  },
  plan = function(options)
    local usable, generator = burstgpt_lengths(options.path), twister.numpy(options.seed)
    local count, chosen = options.oversample and options.count or math.min(options.count, #usable), usable
    if options.count > #usable then
      log.warn(
        "%s has %d usable rows for %d prompts: sending %d",
        options.path,
        #usable,
        options.count,
        count
      )
    end
    if count > #usable then
      chosen = {}
      for i = 1, count do
        chosen[i] = usable[options.shuffle and generator:numpy_index(#usable) or (i - 1) % #usable + 1]
      end
    elseif options.shuffle then
      generator:numpy_shuffle(usable)
    end
    local function make(ctx, index)
      local lengths = chosen[index]
      return { prompt = ctx:text(lengths.input), input_tokens = lengths.input, max_tokens = lengths.output }
    end
    return make, count
  end,
})

---@param options table
---@return { at: number, input: integer, output: integer, hashes: any[] }[]
local function trace_entries(options)
  local rows, entries, latest = open_rows(options.path), {}, 0
  local columns = { time = options.timestamp_key, input_tokens = options.input_key }
  columns.output_tokens, columns.hash_ids = options.output_key, options.hashes_key
  local trace = open_trace(rows, { columns = columns })
  if rows:count() < options.count then
    log.warn("%s has %d rows for %d prompts: only those are sent", options.path, rows:count(), options.count)
  end
  for i = 1, math.min(options.count, rows:count()) do
    local time, input, output, hashes = trace:get(i)
    -- Requests go in file order, so one that is out of order goes with the one before it.
    latest = math.max(latest, time * options.seconds_per_unit)
    entries[i] =
      { at = latest, input = math.max(1, input), output = math.max(1, output), hashes = hashes or {} }
  end
  return entries
end

---@param ctx table
---@param entry table
---@param block_tokens integer
---@return integer[]
local function trace_ids(ctx, entry, block_tokens)
  local ids = {}
  local function append(count, key)
    table.move(synthetic.token_ids(ctx, count, key), 1, count, #ids + 1, ids)
  end
  for _, hash in ipairs(entry.hashes) do
    if #ids == entry.input then break end
    append(
      math.min(block_tokens, entry.input - #ids),
      "block " .. (type(hash) == "number" and ("%.17g"):format(hash) or tostring(hash))
    )
  end
  if #ids < entry.input then
    log.warn_once(
      "vllm hashes",
      "the hash ids of some rows cover less than their input length, and the rest is unshared text; "
        .. "if each id stands for more than %d tokens, set --timed-trace-chunk-hash-size",
      block_tokens
    )
    append(entry.input - #ids)
  end
  return ids
end

M.timed_trace = common.define({
  name = "timed_trace",
  fields = {
    path = sample.FIELDS.path,
    block_tokens = { type = "integer", min = 1, default = 16 },
    seconds_per_unit = { type = "number", min = 0, default = 1 },
    timestamp_key = { type = "string", default = "timestamp" },
    input_key = { type = "string", default = "input_length" },
    output_key = { type = "string", default = "output_length" },
    hashes_key = "string",
  },
  plan = function(options)
    local entries = trace_entries(options)
    local origin = entries[1].at > YEAR_S and entries[1].at or 0
    if origin > 0 then log.warn("the trace's timestamps are dates, so they count from its first row") end
    local function make(ctx, index)
      local entry = entries[index]
      return {
        token_ids = trace_ids(ctx, entry, options.block_tokens),
        input_tokens = entry.input,
        shared_tokens = math.min(entry.input, #entry.hashes * options.block_tokens),
        max_tokens = entry.output,
        at = entry.at - origin,
      }
    end
    return make, #entries
  end,
})

return M
