-- Counts the tokens that a sequence's frames showed. A frame ends where a token ends, so counting piece by
-- piece finds the model's own tokens, as counting the whole text may not.
local counts = require("benchlua.reply.counts")
local estimate = require("benchlua.text.estimate")

local M = {}

local ESTIMATE = estimate.new()
-- How far bundles may hold more tokens than we count in them. Vocabularies differ more than an estimate allows
-- for, which is the likelier cause where the server has accounted for its reasoning.
local TOKENIZER_ERROR, ESTIMATE_ERROR, VOCABULARY_ERROR = 0.05, 0.3, 1

---@class Shown
---@field tokens number in all frames
---@field first number in the first
---@field usual number in a frame, but for those that release what a parser held back
---@field error_share number by how much they may be more

---Opening a tokenizer may mean a download, which must not happen under load unless the user named one.
---@param target Target
---@return Tokenizer
local function tokenizer_at_hand(target)
  local source = target.source or type(target.tokenizer) == "string" and target:text_source()
  return source and source.tokenizer or ESTIMATE
end

---@param piece string
---@param tokenizer Tokenizer
---@return integer
local function size_of(piece, tokenizer)
  -- The estimate takes each mark for a token, but vocabularies have short runs such as `{"` and `":`.
  if #piece == 1 or not tokenizer.exact and #piece <= 3 and piece:find("^%s?%p+$") then return 1 end
  return math.max(1, counts.of_text(piece, tokenizer))
end

---Neither a frame that a parser filled up nor one that hidden tokens left short is usual.
---@param sizes integer[]
---@return number
local function usual_size(sizes)
  table.sort(sizes)
  local median, sum, count = sizes[math.ceil(#sizes / 2)], 0, 0
  while count < #sizes and sizes[count + 1] <= 2 * median do
    sum, count = sum + sizes[count + 1], count + 1
  end
  return math.max(median, sum / count)
end

---@param out Out
---@param from integer the first frame to count: 1, or the answer's first
---@param target Target
---@return Shown
function M.count(out, from, target)
  local tokenizer, lists =
    tokenizer_at_hand(target), { from == 1 and out.reasoning_parts or {}, out.text_parts }
  for _, call in ipairs(out.calls or {}) do
    lists[#lists + 1], lists[#lists + 2] = { call.name }, call.parts
  end
  local sizes, tokens = {}, 0
  for _, pieces in ipairs(lists) do
    for _, piece in ipairs(pieces) do
      local size = size_of(piece, tokenizer)
      sizes[#sizes + 1], tokens = size, tokens + size
    end
  end
  local first = sizes[1] or 1
  local usual, textless = sizes[1] and usual_size(sizes) or 1, math.max(0, out.frames - from + 1 - #sizes)
  local estimate_error = out.reasoning_tokens and VOCABULARY_ERROR or ESTIMATE_ERROR
  return {
    tokens = tokens + textless * usual,
    first = first,
    usual = usual,
    error_share = tokenizer.exact and TOKENIZER_ERROR or estimate_error,
  }
end

return M
