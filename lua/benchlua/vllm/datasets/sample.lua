-- vLLM's way from rows to requests: shuffle, take the first that are usable, and top up with repeats.
local common = require("benchlua.vllm.datasets.common")
local counting = require("benchlua.vllm.datasets.counting")
local drops = require("benchlua.datasets.shared.drops")
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local open_rows = require("benchlua.api.rows")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local twister = require("benchlua.vllm.random.twister")

local M = {}

M.FIELDS = {
  path = { type = "string", required = true },
  shuffle = { type = "boolean", default = true },
  oversample = { type = "boolean", default = true },
  output_tokens = { type = "integer", min = 1 },
}

---@alias VllmConvert fun(row: table, from: VllmRowReader): table?, string?

---@class VllmSource
---@field name string
---@field fields table its options beyond FIELDS
---@field open? fun(options: table): bl.Rows default: the file at `path`
---@field convert VllmConvert an item, or nil and why the row is dropped
---@field skip? fun(rows: bl.Rows, i: integer, options: table): string? why a row is left out before the shuffle

---@class VllmRowReader what a converter needs beside its row
---@field ctx table
---@field options table
---@field rows bl.Rows
---@field row_number integer
---@field render fun(user: string, system: string?): string
local Reader = {}
Reader.__index = Reader

---@param format string
---@param ... any
function Reader:refuse(format, ...)
  errors.usage("%s: %s", self.rows:where(self.row_number), format:format(...))
end

---The text at a path of keys in a row.
---@param row table
---@param ... string|integer
---@return string
function Reader:text(row, ...)
  local value = row ---@type any
  for _, key in ipairs({ ... }) do
    value = type(value) == "table" and value[key] or nil
  end
  if type(value) ~= "string" and type(value) ~= "number" then
    local path = table.concat({ ... }, "."):gsub("%.(%d+)", function(position)
      return ("[%d]"):format(position - 1)
    end)
    self:refuse("there is no text at `%s`; the row has %s", path, table.concat(text.sorted_keys(row), ", "))
  end
  return tostring(value)
end

---A text's length as vLLM counts it.
---@param words string
---@return integer
function Reader:length(words)
  return counting.count(self.ctx, words) + counting.specials(self.ctx)
end

---@param prompt string
---@param output_tokens integer unless the options set it
---@return table item
function Reader:item(prompt, output_tokens)
  return {
    prompt = prompt,
    input_tokens = self.ctx.tokenizer.exact and self.ctx.tokenizer:count(prompt) or nil,
    max_tokens = self.options.output_tokens or output_tokens,
  }
end

---An item of one user turn, under the chat template if the options ask for it.
---@param prompt string
---@param output_tokens integer
---@return table item
function Reader:templated(prompt, output_tokens)
  return self:item(self.render(prompt), output_tokens)
end

---vLLM's filter on lengths.
---@param item table
---@param max_prompt? integer
---@param max_total? integer
---@return table? item
---@return string? why
function Reader:filtered(item, max_prompt, max_total)
  max_prompt, max_total = max_prompt or 1024, max_total or 2048
  local prompt = item.input_tokens and item.input_tokens + counting.specials(self.ctx)
    or self:length(item.prompt)
  if prompt < 4 then return nil, "a prompt under 4 tokens" end
  if prompt > max_prompt then return nil, ("a prompt over %d tokens"):format(max_prompt) end
  if item.max_tokens < 4 and not self.options.output_tokens then return nil, "a reply under 4 tokens" end
  if prompt + item.max_tokens > max_total then return nil, ("over %d tokens in all"):format(max_total) end
  return item
end

---@param items table[] extended in place
---@param options table
local function top_up(items, options)
  local usable = #items
  if usable >= options.count then return end
  local outcome = options.oversample and "rows repeat, and repeats can hit the server's prefix cache"
    or "only those are sent"
  log.warn("%s has %d usable rows for %d prompts: %s", options.path, usable, options.count, outcome)
  local generator = twister.python(options.seed)
  for i = usable + 1, options.oversample and options.count or 0 do
    items[i] = items[generator:python_index(usable)]
  end
end

---A count of 0 takes every row.
---@param source VllmSource
---@param options table
---@param ctx table
---@return table[] items
local function sample(source, options, ctx)
  local rows = source.open and source.open(options) or open_rows(options.path)
  local order, items, dropped = {}, {}, drops.new(rows)
  for i = 1, rows:count() do
    local why = source.skip and source.skip(rows, i, options)
    if why then dropped:add("with " .. why, i) end
    order[#order + 1] = not why and i or nil
  end
  if options.shuffle then twister.python(options.seed):python_shuffle(order) end
  local reader = setmetatable({ ctx = ctx, options = options, rows = rows }, Reader)
  reader.render = common.renderer(ctx, options)
  for _, number in ipairs(order) do
    local row = rows:get(number)
    reader.row_number = number
    if type(row) ~= "table" then reader:refuse("a row must be a JSON object") end
    local item, why = source.convert(row, reader)
    if not item then dropped:add("with " .. why, number) end
    items[#items + 1] = item
    if item and #items == options.count then break end
  end
  if #items == 0 then dropped:report(rows:count()) end
  top_up(items, options)
  return items
end

---@param source VllmSource
---@return fun(options: table): function
function M.define(source)
  local function plan(options, ctx)
    local items = sample(source, options, ctx)
    return function(_, index)
      return items[index]
    end, #items
  end
  return common.define({ name = source.name, fields = tables.union(M.FIELDS, source.fields), plan = plan })
end

return M
