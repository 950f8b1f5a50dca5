-- Synthetic text of an exact length in tokens, from the best source at hand: the model's tokenizer, else the
-- server's tokenize route, else a list of words that are one token nearly everywhere.
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local sources = require("benchlua.text.sources")

local text = {}

---Each point of a study opens its source anew, but a tokenizer is looked for once and named once.
---@type table<string, { source: TextSource?, why: string? }>
local looked_up = {}

---@param name string
---@param how "named"|"for_model"
---@return TextSource?
---@return string? why
local function from_tokenizer(name, how)
  local key = table.concat({ how, paths.base, name }, "\0")
  if not looked_up[key] then
    local tokenizer, why = require("benchlua.text.locate")[how](name)
    looked_up[key] = { source = tokenizer and sources.tokenizer(name, tokenizer), why = why }
  end
  return looked_up[key].source, looked_up[key].why
end

---@class TextOptions
---@field name? string the tokenizer that the user named; it is an error if that cannot be loaded
---@field model? string
---@field declined? boolean the user wants none, and needs no telling
---@field server? { tokenize?: fun(text: string): integer[]? }

---@param options TextOptions
---@return TextSource
function text.open(options)
  if options.declined then return sources.word_list() end
  local source, why
  local name = options.name or options.model
  if name then
    source, why = from_tokenizer(name, options.name and "named" or "for_model")
  end
  if source then
    log.note_once("tokenizer: " .. source.name)
    return source
  end
  local tokenize = options.server and options.server.tokenize
  source = tokenize and sources.server(tokenize)
  local what = source and "the server's tokenize route"
    or "none, so a word counts as a token; see --tokenizer"
  log.note_once(("tokenizer: %s%s"):format(what, why and (" (%s: %s)"):format(name, why) or ""))
  return source or sources.word_list()
end

return text
