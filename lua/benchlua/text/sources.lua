-- The ways to make text of a given length in tokens.
local estimate = require("benchlua.text.estimate")
local lists = require("benchlua.util.lists")
local word_list = require("benchlua.text.word_list")
local words = require("benchlua.native.words")

local sources = {}

local TRIAL_WORDS = 4000

---@class TextSource
---@field kind "tokenizer"|"server"|"words"
---@field name string
---@field tokenizer Tokenizer
---@field text fun(self: TextSource, count: integer, key: integer): string
---@field joined? fun(self: TextSource, counts: integer[], keys: integer[]): string a faster way to several texts
---@field ids fun(self: TextSource, count: integer, key: integer): integer[]? nil without real ids

---@param kind "tokenizer"|"server"|"words"
---@param name string
---@param tokenizer Tokenizer
---@param list string one-token words
---@param ids integer[]? theirs
---@return TextSource
local function word_for_token(kind, name, tokenizer, list, ids)
  local pool = words.new(list)
  return {
    kind = kind,
    name = name,
    tokenizer = tokenizer,
    text = function(_, count, key)
      return pool:text(count, key)
    end,
    joined = function(_, counts, keys)
      return pool:joined(counts, keys)
    end,
    ids = function(_, count, key)
      return ids and pool:pick(ids, count, key)
    end,
  }
end

---For a tokenizer without one-token words, or whose tokens span words: encodes, cuts and decodes.
---@param name string
---@param tokenizer Tokenizer
---@return TextSource
local function cut_to_length(name, tokenizer)
  local MAX_WORDS_PER_TOKEN, SPARE_WORDS = 8, 16
  local pool = words.new(word_list)
  local source = { kind = "tokenizer", name = name, tokenizer = tokenizer }
  function source.ids(_, count, key)
    words.check_count(count)
    local ids
    for words_per_token = 1, MAX_WORDS_PER_TOKEN do
      ids = tokenizer:encode(pool:text(count * words_per_token + SPARE_WORDS, key))
      if #ids > count then break end
    end
    return lists.first(ids, count)
  end
  function source:text(count, key)
    return tokenizer:decode(self:ids(count, key))
  end
  return source
end

---@return TextSource
function sources.word_list()
  return word_for_token("words", "word list", estimate.new(), word_list)
end

---@param tokenize fun(text: string): integer[]?
---@return TextSource? source nil if the server has no such route
function sources.server(tokenize)
  local kept = require("benchlua.text.one_token_words").with_server(tokenize)
  return kept and word_for_token("server", "server", estimate.new(), table.concat(kept.words, " "), kept.ids)
end

---@param name string
---@param tokenizer Tokenizer
---@return TextSource
function sources.tokenizer(name, tokenizer)
  local kept = require("benchlua.text.one_token_words").with_tokenizer(tokenizer)
  local source = kept
    and word_for_token("tokenizer", name, tokenizer, table.concat(kept.words, " "), kept.ids)
  if source and tokenizer:count(source:text(TRIAL_WORDS, 0)) == TRIAL_WORDS then return source end
  return cut_to_length(name, tokenizer)
end

return sources
