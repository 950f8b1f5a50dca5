-- Synthetic text of an exact length in tokens, from the best source at hand.
local words = require("benchlua.native.words")

local M = {}

function M.open(_)
  local pool = words.new(require("benchlua.text.word_list"))
  return {
    kind = "words",
    name = "word list",
    tokenizer = require("benchlua.text.estimate").new(),
    text = function(_, count, key)
      return pool:text(count, key)
    end,
    ids = function() end,
  }
end

return M
