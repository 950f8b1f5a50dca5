-- bl.datasets.sonnet: lines of verse behind a shared start. Unlike random words it reads as language, which
-- matters to speculative decoding and to models with experts.
local assets = require("benchlua.native.assets")
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local source = require("benchlua.datasets.shared.source")
local synthetic = require("benchlua.datasets.shared.synthetic")
local text = require("benchlua.util.text")

local WHAT = "bl.datasets.sonnet"
local INSTRUCTION = "Continue this poem for as long as you can:"

-- Random words open the prefix and the rest, so that no other run or request has the same lines there.
local TITLE_TOKENS = 3
local DEFAULT_PREFIX_TOKENS, DEFAULT_PREFIX_SHARE = 200, 0.4

local FIELDS = {
  path = "string",
  encoding = "string",
  input_tokens = { type = lengths.TYPE, default = 550 },
  output_tokens = { type = lengths.TYPE, default = 150 },
  prefix_tokens = { type = "integer", min = 0 },
}

---@param path string?
---@param encoding string?
---@return string[]
local function read_lines(path, encoding)
  if not path then return text.split(assert(assets.read("benchlua/datasets/shared/verse.txt")), "[^\n]+") end
  local rows, lines = bl.rows(path, { format = "text", encoding = encoding }), {}
  for i = 1, rows:count() do
    lines[i] = text.trim(rows:get(i))
  end
  rows:close()
  if #lines == 0 then errors.usage("%s: no usable row: 0 lines read; it needs lines of text", path) end
  return lines
end

---@class Verse
---@field key string
---@field lines string[]
---@field tokenizer table
---@field costs table<string, integer>
local Verse = {}
Verse.__index = Verse

--- The tokens that a line adds after another. Counting it alone would differ at the line break.
---@param line string
---@return integer
function Verse:cost(line)
  if not self.costs[line] then
    self.costs[line] = math.max(1, self.tokenizer:count("and,\n" .. line) - self.tokenizer:count("and,"))
  end
  return self.costs[line]
end

--- Adds whole lines to `start`, then filler words up to exactly `tokens`. It always ends in a
--- word, since a line's last mark may merge with what a chat template puts after it.
---@param ctx table
---@param start string of at most `tokens`
---@param tokens integer
---@param next_line fun(): string
---@param filler_key? string where the filler words are shared
---@return string
function Verse:extend(ctx, start, tokens, next_line, filler_key)
  local parts, used = { start }, self.tokenizer:count(start)
  local line = next_line()
  while used + self:cost(line) < tokens do
    parts[#parts + 1], used, line = line, used + self:cost(line), next_line()
  end
  -- Tokens can merge across a line break, so the sum is only a close guess.
  local whole
  repeat
    whole = table.concat(parts, "\n")
    used = self.tokenizer:count(whole)
  until used < tokens or #parts == 1 or not table.remove(parts)
  return used < tokens and whole .. " " .. ctx:text(tokens - used, filler_key) or whole
end

---@param ctx table
---@param tokens integer
---@return string
function Verse:prefix(ctx, tokens)
  local taken = 0
  local function next_line()
    taken = taken + 1
    return taken == 1 and INSTRUCTION or self.lines[(taken - 2) % #self.lines + 1]
  end
  local title = ctx:text(math.min(tokens, TITLE_TOKENS), self.key .. "sonnet title")
  return self:extend(ctx, title, tokens, next_line, "sonnet filler")
end

---@param ctx table
---@param prefix_tokens integer
---@param tokens integer
---@return string
function Verse:prompt(ctx, prefix_tokens, tokens)
  local start = ctx:text(math.min(tokens - prefix_tokens, TITLE_TOKENS))
  if prefix_tokens > 0 then start = self:prefix(ctx, prefix_tokens) .. " " .. start end
  local instructed = prefix_tokens > TITLE_TOKENS + self:cost(INSTRUCTION)
  local function next_line()
    local line = instructed and ctx.rng:choice(self.lines) or INSTRUCTION
    instructed = true
    return line
  end
  return self:extend(ctx, start, tokens, next_line)
end

---@param given? table
---@return function dataset
return function(given)
  local options, input_length, output_length = synthetic.options(given, FIELDS, WHAT)
  local fixed = options.prefix_tokens
  if fixed and type(options.input_tokens) == "number" and fixed >= options.input_tokens then
    errors.misuse("%s: input_tokens includes the prefix, so it must be above prefix_tokens (%d)", WHAT, fixed)
  end
  if options.token_ids then errors.misuse("%s sends text; for token_ids use bl.datasets.random", WHAT) end
  local lines = read_lines(options.path and source.absolute(options.path), options.encoding)
  local verse
  local own_key = synthetic.own_key()

  return bl.dataset({
    name = "sonnet",
    options = options,
    item = function(ctx)
      if not verse or verse.tokenizer ~= ctx.tokenizer then
        verse =
          setmetatable({ lines = lines, tokenizer = ctx.tokenizer, costs = {}, key = own_key(ctx) }, Verse)
      end
      local own, total = lengths.budget(ctx, input_length(ctx), options, (fixed or 0) + 1)
      local prefix_tokens = fixed
        or math.min(DEFAULT_PREFIX_TOKENS, math.floor(total * DEFAULT_PREFIX_SHARE), own - 1)
      local item = synthetic.blank_item(options, ctx.tokenizer.exact and total or nil, output_length(ctx))
      item.prompt, item.shared_tokens = verse:prompt(ctx, prefix_tokens, own), prefix_tokens
      return item
    end,
  })
end
