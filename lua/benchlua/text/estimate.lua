-- Stands in for a tokenizer when there is none. Its count is exact for synthetic text and an estimate for the
-- rest. Its ids are its own: `decode` undoes `encode`, but they mean nothing to a server.
local errors = require("benchlua.util.errors")

-- In the usual vocabularies a word of up to this many letters is mostly one token.
local WORD_LETTERS = 13
local LETTERS_PER_EXTRA_TOKEN = 4
local DIGITS_PER_TOKEN = 3

--- Where the piece that starts at `from` ends. A space joins what follows it, as in byte-level BPE.
---@param text string
---@param from integer
---@return integer
local function piece_end(text, from)
  local start = text:byte(from) == 32 and from < #text and from + 1 or from
  local _, last = text:find("^%a+", start)
  if last then return last - start < WORD_LETTERS and last or start + LETTERS_PER_EXTRA_TOKEN - 1 end
  _, last = text:find("^%d+", start)
  if last then return math.min(last, start + DIGITS_PER_TOKEN - 1) end
  _, last = text:find("^%s+", start)
  if last then return last end
  _, last = text:find("^.[\128-\191]*", start)
  return last --[[@as integer]]
end

---@class EstimatingTokenizer : Tokenizer
---@field private ids table<string, integer>
---@field private pieces string[]
local Estimate = { exact = false, special_count = 0 }
Estimate.__index = Estimate

---@param text string
---@return integer
function Estimate.count(_, text)
  local count, from = 0, 1
  while from <= #text do
    count, from = count + 1, piece_end(text, from) + 1
  end
  return count
end

---@param text string
---@return integer[]
function Estimate:encode(text)
  local ids, from = {}, 1
  while from <= #text do
    local last = piece_end(text, from)
    local piece = text:sub(from, last)
    if not self.ids[piece] then
      self.pieces[#self.pieces + 1] = piece
      self.ids[piece] = #self.pieces
    end
    ids[#ids + 1], from = self.ids[piece], last + 1
  end
  return ids
end

---@param ids integer[]
---@return string
function Estimate:decode(ids)
  local pieces = {}
  for i, id in ipairs(ids) do
    pieces[i] = self.pieces[id]
      or errors.misuse(
        "cannot decode token id %s without a tokenizer: name one with --tokenizer",
        tostring(id)
      )
  end
  return table.concat(pieces)
end

local M = {}

---@return Tokenizer
function M.new()
  return setmetatable({ ids = {}, pieces = {} }, Estimate)
end

return M
