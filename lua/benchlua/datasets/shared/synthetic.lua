-- What the datasets of made-up text share: their common options, and prompts built from keyed pieces.
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local lists = require("benchlua.util.lists")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")

local M = {}

M.FIELDS = {
  ignore_eos = { type = "boolean", default = true },
  include_overhead = { type = "boolean", default = true },
  token_ids = "boolean",
  tags = "table",
  extra = "table",
}

local LENGTH_FIELDS = {
  input_tokens = { type = lengths.TYPE, default = 1024 },
  output_tokens = { type = lengths.TYPE, default = 128 },
}

---@param given? table
---@param fields table the dataset's own rules
---@param what string
---@return table options
---@return LengthDraw input_length
---@return LengthDraw output_length
function M.options(given, fields, what)
  local options = schema.check(given, tables.union(M.FIELDS, LENGTH_FIELDS, fields), what)
  local input_length = lengths.parse(options.input_tokens, what .. ": input_tokens")
  return options, input_length, lengths.parse(options.output_tokens, what .. ": output_tokens")
end

---@alias Piece { tokens: integer, key: string? } without a key, text that nothing else shares

---@param ctx table
---@param pieces Piece[]
---@return integer[]
local function joined_ids(ctx, pieces)
  local ids = {}
  for _, piece in ipairs(pieces) do
    local part = ctx:token_ids(piece.tokens, piece.key)
    if not part then
      errors.usage("token_ids = true needs the model's tokenizer: name it with --tokenizer")
    end
    lists.append(ids, part)
  end
  return ids
end

---@param ctx table
---@param pieces Piece[]
---@return string
local function joined_text(ctx, pieces)
  if #pieces == 1 then return ctx:text(pieces[1].tokens, pieces[1].key) end
  local parts = {}
  for _, piece in ipairs(pieces) do
    if piece.tokens > 0 then parts[#parts + 1] = ctx:text(piece.tokens, piece.key) end
  end
  return table.concat(parts, " ")
end

--- Gives a dataset's shared text a key that no other dataset has, also in another workload. Workloads that are
--- given the very same dataset do share it.
---@return fun(ctx: table): string
function M.own_key()
  local key
  return function(ctx)
    key = key or (ctx.workload .. ": ")
    return key
  end
end

--- An item without its prompt.
---@param options table
---@param input_tokens integer?
---@param output_tokens integer
---@return table
function M.blank_item(options, input_tokens, output_tokens)
  return {
    input_tokens = input_tokens,
    max_tokens = output_tokens,
    ignore_eos = options.ignore_eos or nil,
    tags = options.tags,
    extra = options.extra,
  }
end

---@param ctx table
---@param options table
---@param pieces Piece[]
---@param input_tokens integer
---@param output_tokens integer
---@return table
function M.item(ctx, options, pieces, input_tokens, output_tokens)
  local item = M.blank_item(options, input_tokens, output_tokens)
  for _, piece in ipairs(pieces) do
    if piece.key then item.shared_tokens = (item.shared_tokens or 0) + piece.tokens end
  end
  if options.token_ids then
    item.token_ids = joined_ids(ctx, pieces)
  else
    item.prompt = joined_text(ctx, pieces)
  end
  return item
end

return M
