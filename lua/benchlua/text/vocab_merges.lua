-- Turns the older pair of files, vocab.json and merges.txt, into the text of a tokenizer.json. They do not say
-- how text is split into words; the class named in tokenizer_config.json does.
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local vocab_merges = {}

local QWEN_WORDS = [[(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*]]
  .. [[|\s*[\r\n]+|\s+(?!\S)|\s+]]

local GPT2_SPECIALS = { "<|endoftext|>" }
local ROBERTA_SPECIALS = { "<s>", "</s>", "<unk>", "<pad>", "<mask>" }

local CLASSES = {
  GPT2 = { specials = GPT2_SPECIALS },
  CodeGen = { specials = GPT2_SPECIALS },
  Roberta = { specials = ROBERTA_SPECIALS, post_processor = { type = "RobertaProcessing" } },
  Bart = { specials = ROBERTA_SPECIALS, post_processor = { type = "RobertaProcessing" } },
  Qwen2 = {
    specials = GPT2_SPECIALS,
    normalizer = { type = "NFC" },
    split = { type = "Split", pattern = { Regex = QWEN_WORDS }, behavior = "Isolated" },
  },
}

---@param config table
---@param class table
---@param vocabulary string
---@return table[]
local function added_tokens(config, class, vocabulary)
  local added = json.array()
  for id, token in pairs(type(config.added_tokens_decoder) == "table" and config.added_tokens_decoder or {}) do
    if type(token) == "table" and tonumber(id) then
      token.id = tonumber(id)
      added[#added + 1] = token
    end
  end
  lists.sort_by(added, "id")
  for _, content in ipairs(added[1] and {} or class.specials) do
    if vocabulary:find(json.encode(content), 1, true) then
      added[#added + 1] = { content = content, special = true, lstrip = content == "<mask>" }
    end
  end
  return added
end

---@param merges string
---@return string[]? lines
---@return string? why
local function merge_lines(merges)
  local lines, number = json.array(), 0
  for line in merges:gsub("\r\n?", "\n"):gmatch("([^\n]*)\n?") do
    number = number + 1
    local left, right = line:match("^[ \t]*([^ \t]+)[ \t]+([^ \t]+)[ \t]*$")
    local is_header = not lines[1] and line:find("^#version")
    if left and not is_header then
      lines[#lines + 1] = left .. " " .. right
    elseif not is_header and line:find("[^ \t]") then
      return nil, ("line %d of merges.txt is not two tokens with a space between them"):format(number)
    end
  end
  return lines
end

---@param vocabulary string
---@param merges string
---@param config_text string?
---@return string? json
---@return string? why
function vocab_merges.to_json(vocabulary, merges, config_text)
  local config = json.decode(config_text or "{}")
  if type(config) ~= "table" then return nil, "tokenizer_config.json is not a JSON object" end
  local name = tostring(config.tokenizer_class or "GPT2Tokenizer")
  local class = CLASSES[name:match("^(.-)Tokenizer")]
  if not class then
    return nil, ('the class "%s" is not supported without a tokenizer.json'):format(text.clip(name, 60))
  elseif merges:find("</w>\r?\n") then
    return nil, "merges that end words with </w> are not supported without a tokenizer.json"
  end
  local lines, why = merge_lines(merges)
  if not lines then return nil, why end
  local bytes =
    { type = "ByteLevel", add_prefix_space = config.add_prefix_space == true, use_regex = not class.split }
  local settings = json.encode({
    added_tokens = added_tokens(config, class, vocabulary),
    normalizer = class.normalizer,
    pre_tokenizer = class.split and { type = "Sequence", pretokenizers = { class.split, bytes } } or bytes,
    post_processor = class.post_processor or config.add_bos_token and {
      type = "TemplateProcessing",
      single = { { ids = { 0 } } },
    } or nil,
    decoder = { type = "ByteLevel" },
  })
  -- All that precedes the vocabulary is on one line, so that a fault in it is named by its own line.
  return ('%s,"model":{"merges":%s,"vocab":%s}}'):format(settings:sub(1, -2), json.encode(lines), vocabulary)
end

return vocab_merges
