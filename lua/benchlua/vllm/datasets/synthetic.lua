-- vLLM's datasets of made-up text. The lengths are its own, draw for draw; the words are ours.
local common = require("benchlua.vllm.datasets.common")
local counting = require("benchlua.vllm.datasets.counting")
local errors = require("benchlua.util.errors")
local pcg = require("benchlua.vllm.random.pcg")
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")
local twister = require("benchlua.vllm.random.twister")

local M = {}

local MAX_TOKENS = 1e8
-- Ids that every vocabulary is taken to have.
local PLAIN_IDS = 10000

---@param default integer
---@return table rule
local function length(default)
  return { type = "integer", min = 0, max = MAX_TOKENS, default = default }
end

local RATIO = { type = "number", min = 0, max = 0.999999, default = 0 }

M.RANDOM_FIELDS = {
  input_tokens = length(1024),
  output_tokens = length(128),
  prefix_tokens = length(0),
  input_range = RATIO,
  output_range = RATIO,
  legacy_range = "boolean",
}

---@param mean integer
---@param range number
---@param legacy? boolean as in benchmark_serving.py, `mean` is the longest and `range` the shortest's share of it
---@return integer shortest
---@return integer longest
function M.bounds(mean, range, legacy)
  if legacy then return math.floor(mean * range), mean end
  return math.floor(mean * (1 - range)), math.ceil(mean * (1 + range))
end

---@param generator VllmPcg|VllmTwister
---@param count integer
---@param least integer
---@param low integer
---@param high integer
---@return fun(index: integer): integer
local function draw_lengths(generator, count, least, low, high)
  low, high = math.max(low, least), math.max(high, least)
  local drawn = {}
  for i = 1, low < high and count or 0 do
    drawn[i] = generator:int(low, high)
  end
  return function(index)
    return drawn[index] or low
  end
end

---@param ctx table
---@param shared integer tokens
---@param key string
---@param own integer tokens
---@return string
local function prefixed(ctx, shared, key, own)
  if shared == 0 or own == 0 then return shared == 0 and ctx:text(own) or ctx:text(shared, key) end
  return ctx:text(shared, key) .. " " .. ctx:text(own)
end

---@param options table RANDOM_FIELDS
---@param ctx table
---@param reserved? integer tokens of the input length that are not the prompt's own. Default: such as BOS
---@return VllmItemMaker
function M.random_items(options, ctx, reserved)
  local legacy = options.legacy_range
  reserved = reserved or legacy and 0 or counting.specials(ctx)
  local shortest, longest =
    M.bounds(math.max(0, options.input_tokens - reserved), options.input_range, legacy)
  if options.prefix_tokens + shortest < 1 then
    errors.usage(
      "an input length of %d can leave a prompt empty (the tokenizer or the chat template adds %d tokens); "
        .. "raise it, or narrow the range",
      options.input_tokens,
      reserved
    )
  end
  local generator = legacy and twister.numpy(options.seed) or pcg.new(options.seed)
  local input_of = draw_lengths(generator, options.count, 0, shortest, longest)
  local output_of =
    draw_lengths(generator, options.count, 1, M.bounds(options.output_tokens, options.output_range, legacy))
  return function(item_ctx, index)
    return {
      prompt = prefixed(item_ctx, options.prefix_tokens, "prefix", input_of(index)),
      input_tokens = options.prefix_tokens + input_of(index),
      shared_tokens = options.prefix_tokens > 0 and options.prefix_tokens or nil,
      max_tokens = output_of(index),
    }
  end
end

---Prompts whose length includes the chat template, whether it is applied here or by a chat route.
---@param options table
---@param ctx table
---@return VllmItemMaker
local function templated_items(options, ctx)
  local render = common.renderer(ctx, options)
  local added = counting.count(ctx, render("a")) - counting.count(ctx, "a")
  local bare_item = M.random_items(options, ctx, added + counting.overhead(ctx))
  return function(item_ctx, index)
    local item = bare_item(item_ctx, index)
    item.prompt, item.input_tokens = render(item.prompt), item.input_tokens + added
    item.shared_tokens = (item.shared_tokens or 0) + added
    return item
  end
end

M.random = common.define({
  name = "random",
  made_up = true,
  fields = tables.union(
    M.RANDOM_FIELDS,
    common.TEMPLATE_FIELDS,
    { batch = { type = "integer", min = 1, default = 1 }, count_template = "boolean" }
  ),
  plan = function(options, ctx)
    local single, batch =
      (options.count_template and templated_items or M.random_items)(options, ctx), options.batch
    if batch == 1 then return single end
    local function batched(item_ctx, index)
      local item = { input = {}, input_tokens = 0 }
      for i = (index - 1) * batch + 1, math.min(index * batch, options.count) do
        local one = single(item_ctx, i)
        table.insert(item.input, one.prompt)
        item.input_tokens = item.input_tokens + one.input_tokens + counting.specials(item_ctx)
        item.shared_tokens = one.shared_tokens and (item.shared_tokens or 0) + one.shared_tokens
      end
      return item
    end
    return batched, math.ceil(options.count / batch)
  end,
})

-- A reranker reads the query, a separator and one document together; an embedding model reads each alone.
M.random_rerank = common.define({
  name = "random_rerank",
  made_up = true,
  fields = {
    input_tokens = length(1024),
    input_range = RATIO,
    batch = { type = "integer", min = 1, default = 1 },
    reranker = { type = "boolean", default = true },
  },
  plan = function(options, ctx)
    local asked, paired = options.input_tokens, options.reranker
    local count, batch = options.count - (paired and 0 or 1), options.batch - (paired and 0 or 1)
    if count < 1 or batch < 1 then
      errors.usage("--no-reranker needs --num-prompts and --random-batch-size of 2 or more: one is the query")
    end
    local generator = pcg.new(options.seed)
    local function lengths(how_many, mean)
      return draw_lengths(
        generator,
        how_many,
        1,
        M.bounds(mean - counting.specials(ctx), options.input_range)
      )
    end
    local query = lengths(1, paired and math.floor(asked / 2) - 1 or asked)(1)
    generator:word() -- vLLM draws the query's first token here
    local document_of = lengths(count, paired and asked - query - 1 or asked)
    local function make(item_ctx, index)
      local item = { input = { item_ctx:text(query, "query") } }
      for i = (index - 1) * batch + 1, math.min(index * batch, count) do
        table.insert(item.input, item_ctx:text(document_of(i)))
      end
      return item
    end
    return make, math.ceil(count / batch)
  end,
})

M.prefix_repetition = common.define({
  name = "prefix_repetition",
  made_up = true,
  fields = {
    prefix_tokens = length(256),
    suffix_tokens = length(256),
    output_tokens = length(128),
    prefixes = { type = "integer", min = 1, default = 10 },
    shuffle = { type = "boolean", default = true },
  },
  plan = function(options)
    local count, input_tokens = options.count, options.prefix_tokens + options.suffix_tokens
    if count < options.prefixes then
      errors.usage(
        "%d prompts cannot cover %d prefixes; ask for more prompts or fewer prefixes",
        count,
        options.prefixes
      )
    elseif input_tokens == 0 then
      errors.usage("the prefix and the suffix are both empty; give one of them a length")
    end
    local prefix_of = {}
    for i = 1, count do
      prefix_of[i] = math.floor((i - 1) * options.prefixes / count)
    end
    if options.shuffle then twister.python(options.seed):python_shuffle(prefix_of) end
    return function(ctx, index)
      return {
        prompt = prefixed(ctx, options.prefix_tokens, "prefix " .. prefix_of[index], options.suffix_tokens),
        input_tokens = input_tokens,
        shared_tokens = options.prefix_tokens,
        max_tokens = options.output_tokens,
      }
    end
  end,
})

---Token ids that no other call or run shares; with a key, the same for that key within a run.
---@param ctx table
---@param count integer
---@param key? string
---@return integer[]
function M.token_ids(ctx, count, key)
  local ids = ctx:token_ids(count, key)
  if ids then return ids end
  -- Without a vocabulary, salted text seeds the ids, so that they are as fresh as any other prompt.
  local generator = rng.new(rng.key(0, ctx:text(8, key)))
  ids = {}
  for i = 1, count do
    ids[i] = generator:int(0, PLAIN_IDS - 1)
  end
  return ids
end

-- An item holds one `batch` of `bench latency`, and is itself its first request, for the probe.
M.random_ids = common.define({
  name = "random_ids",
  fields = {
    input_tokens = length(32),
    output_tokens = length(128),
    batch = { type = "integer", min = 1, default = 8 },
  },
  plan = function(options)
    return function(ctx)
      local batch = {}
      for i = 1, options.batch do
        batch[i] = {
          token_ids = M.token_ids(ctx, options.input_tokens),
          input_tokens = options.input_tokens,
          max_tokens = options.output_tokens,
          ignore_eos = true,
        }
      end
      return tables.union(batch[1], { batch = batch })
    end
  end,
})

return M
