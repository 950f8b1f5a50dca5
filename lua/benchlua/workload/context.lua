-- The `ctx` of a dataset. Seed and salt key everything, so no shard depends on what another has drawn.
local errors = require("benchlua.util.errors")
local rng = require("benchlua.api.rng")
local child = require("benchlua.native.rng").child

-- Enough of a text's start to know it again at the head of a prompt.
local HEAD_BYTES, MAX_HEADS = 48, 16

---What a context has generated, so that a fresh prefix can replace its start and keep its length.
---@class Generated
---@field heads string[] the start of each text
---@field images table<string, integer[]> width and height by URL

---@class benchlua.Context: bl.Context
---@field generated? Generated
---@field target PromptTools for the built-in datasets
---@field calls integer
---@field keyed_tokens integer of the text that it has made with a key, which others may share
---@field timed boolean the items' own times pace the load
---@field checked boolean the workload has a `check`, which will want each item's `row`

local Context = {} -- `maker` gives each method its family, before the user's arguments

---@param ctx benchlua.Context
---@param family ContextFamily
---@param key? string|number
---@return integer
local function key_for(ctx, family, key)
  if key == nil then
    ctx.calls = ctx.calls + 1
    return child(child(family.unique_key, ctx.index), ctx.calls)
  elseif type(key) ~= "string" and type(key) ~= "number" then
    errors.misuse("a key is text or a number, not a %s", type(key))
  end
  return child(family.shared_key, key)
end

---@param count integer tokens
---@param key? string|number the same key gives the same text within a run; none, text that nothing shares
---@return string
function Context:text(family, count, key)
  local text = family.target:text_source():text(count, key_for(self, family, key))
  if key then self.keyed_tokens = self.keyed_tokens + count end
  local heads = self.generated and self.generated.heads
  if heads and #heads < MAX_HEADS and count > 0 then heads[#heads + 1] = text:sub(1, HEAD_BYTES) end
  return text
end

---The text of each count and key, with spaces between them. For thousands of blocks, it is faster than `text`.
---@param counts integer[] above 0
---@param keys (string|number)[]
---@return string
function Context:blocks(family, counts, keys)
  local source, parts = family.target:text_source(), {}
  for i, count in ipairs(counts) do
    local key = key_for(self, family, keys[i])
    parts[i], self.keyed_tokens = source.joined and key or source:text(count, key), self.keyed_tokens + count
  end
  return source.joined and source:joined(counts, parts) or table.concat(parts, " ")
end

---@param count integer
---@param key? string|number
---@return integer[]? ids nil without the model's tokenizer
function Context:token_ids(family, count, key)
  local ids = family.target:text_source():ids(count, key_for(self, family, key))
  if key then self.keyed_tokens = self.keyed_tokens + count end
  return ids
end

---@param width integer
---@param height integer
---@param key? string|number
---@return string data_url
function Context:image(family, width, height, key)
  local url = require("benchlua.native.image").data_url(width, height, key_for(self, family, key))
  if self.generated then self.generated.images[url] = { width, height } end
  return url
end

---@param turns? integer the user's messages, with a reply between each two; default: 1
---@return integer tokens that the server adds to a prompt, such as its chat template
function Context.overhead(_, family, turns)
  return family.target:overhead(turns)
end

---Draws that are the same for every index.
---@param name string
---@return benchlua.Rng
function Context.shared_rng(_, family, name)
  return rng.new(rng.key(family.rng_key, "shared", name))
end

---@param messages table[]
---@param arguments? table
---@return string? prompt as the server's chat template makes it; nil if it has no such route
function Context.apply_template(_, family, messages, arguments)
  return family.target:apply_template(messages, arguments)
end

local context = { methods = Context }

---What all the contexts of one workload, phase and purpose share, and the user does not see.
---@class ContextFamily
---@field seed integer
---@field salt string
---@field workload string
---@field phase string
---@field purpose string keeps the draws of a dataset and of a session apart
---@field target Target
---@field requests? integer
---@field timed boolean
---@field checked boolean
---@field primes? boolean the warm-up's text is that of the measured items
---@field owner Workload
---@field unique_key number this and the other keys are set by `maker`
---@field shared_key number
---@field rng_key number

---@param family ContextFamily
---@param methods? table in place of a dataset's
---@return fun(index: integer, time: number?): any
function context.maker(family, methods)
  local text_key =
    rng.key(0, family.salt, family.primes and family.phase == "warmup" and "measure" or family.phase)
  local draw_key = rng.key(family.seed, family.workload, family.purpose)
  family.rng_key, family.shared_key = rng.key(family.seed, family.workload), child(text_key, "shared")
  family.unique_key = rng.key(text_key, "unique", family.workload, family.purpose)
  local shared = {
    seed = family.seed,
    workload = family.workload,
    phase = family.phase,
    requests = family.requests,
    timed = family.timed,
    checked = family.checked,
    target = family.target.prompt_tools,
  }
  for name, method in pairs(methods or Context) do
    shared[name] = function(ctx, a, b, c)
      if type(ctx) ~= "table" or ctx.workload ~= family.workload then
        errors.misuse("write ctx:%s(...), with a colon", name)
      end
      return method(ctx, family, a, b, c)
    end
  end
  setmetatable(shared, {
    __index = function(_, name)
      if name ~= "tokenizer" then return nil end
      shared.tokenizer = family.target:text_source().tokenizer
      return shared.tokenizer
    end,
  })
  local meta = { __index = shared }
  return function(index, time)
    return setmetatable(
      { index = index, time = time, rng = rng.new(child(draw_key, index)), calls = 0, keyed_tokens = 0 },
      meta
    )
  end
end

return context
