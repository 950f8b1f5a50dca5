-- Picks the words of the list that are one token to a given tokenizer, at the start of a text, after a space
-- and after a line break, where chat templates put a prompt. A text of n such words has n tokens.
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")
local word_list = require("benchlua.text.word_list")

local M = {}

-- With fewer words, texts would share their prefixes and hit the server's prefix cache.
local MIN_WORDS = 64
-- One token everywhere, and the start of no other word of the list.
local SEPARATOR = "which"

---@class OneTokenWords
---@field words string[]
---@field ids integer[] of each word after a space

---@return string[]
local function candidates()
  return lists.without(text.split(word_list, "%a+"), SEPARATOR)
end

---@param words string[]
---@param id_of fun(index: integer): integer?
---@return OneTokenWords?
local function collect(words, id_of)
  local kept, seen = { words = {}, ids = {} }, {}
  for i, word in ipairs(words) do
    local id = id_of(i)
    if id and not seen[id] then -- unknown words all have one id
      seen[id] = true
      table.insert(kept.words, word)
      table.insert(kept.ids, id)
    end
  end
  return #kept.words >= MIN_WORDS and kept or nil
end

---@param tokenizer Tokenizer
---@return OneTokenWords?
function M.with_tokenizer(tokenizer)
  local words, line = candidates(), SEPARATOR .. "\n"
  local line_tokens = tokenizer:count(line .. SEPARATOR)
  return collect(words, function(i)
    local ids = tokenizer:encode(words[i] .. " " .. words[i])
    local starts_line = tokenizer:count(words[i]) == 1 and tokenizer:count(line .. words[i]) == line_tokens
    return #ids == 2 and starts_line and ids[2] or nil
  end)
end

---@param ids integer[]
---@return integer?
local function commonest(ids)
  local counts, best = {}, nil
  for _, id in ipairs(ids) do
    counts[id] = (counts[id] or 0) + 1
    best = best and counts[best] >= counts[id] and best or id
  end
  return best
end

---The ids between the separators, if there are as many runs as words. What a server puts around the whole
---text, such as BOS, lies outside them.
---@param ids integer[]
---@param separator integer?
---@param count integer
---@return integer[][]?
local function runs_between(ids, separator, count)
  local runs, run = {}, nil
  for _, id in ipairs(ids) do
    if id == separator then
      runs[#runs + 1] = run and run[1] and run or nil
      run = {}
    elseif run then
      run[#run + 1] = id
    end
  end
  return #runs == count and runs or nil
end

---Two calls test all words: one with each after a space, one with each at the start of a line.
---@param tokenize fun(text: string): integer[]?
---@return OneTokenWords?
function M.with_server(tokenize)
  local words, separator = candidates(), nil
  ---@param gap string
  ---@return integer[][]?
  local function runs_after(gap)
    local joint = " " .. SEPARATOR
    local ids = tokenize(SEPARATOR .. joint .. gap .. table.concat(words, joint .. gap) .. joint)
    separator = separator or ids and commonest(ids)
    return ids and runs_between(ids, separator, #words)
  end
  local spaced = runs_after(" ")
  local line_starts = spaced and runs_after("\n")
  if not spaced or not line_starts then return nil end
  local shortest = math.huge -- the line break is a token to some tokenizers only
  for _, run in ipairs(line_starts) do
    shortest = math.min(shortest, #run)
  end
  return collect(words, function(i)
    return #spaced[i] == 1 and #line_starts[i] == shortest and spaced[i][1] or nil
  end)
end

return M
