-- Our side of tokenizer.py. lua-host tokenizer.lua TOKENIZER_JSON TEXTS_JSON prints CPU seconds as JSON.
local files = require("benchlua.text.files")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local sources = require("benchlua.text.sources")

local PROMPTS, PROMPT_TOKENS = 20000, 700

local path, texts_path = arg[1], arg[2]
local texts = json.decode(assert(fs.read(texts_path)))
local result = {}
---@type Tokenizer
local tokenizer

---@param name string
---@param work fun()
local function measure(name, work)
  collectgarbage()
  local start = os.clock()
  work()
  result[name] = os.clock() - start
end

local function encode_all()
  result.tokens = 0
  for _, text in ipairs(texts) do
    result.tokens = result.tokens + tokenizer:count(text)
  end
end

measure("load_s", function()
  tokenizer = assert(files.load_file(path))
end)
measure("encode_s", encode_all)
measure("again_s", encode_all)

local source = sources.tokenizer(path, tokenizer)
measure("prompt_s", function()
  for key = 1, PROMPTS do
    source:text(PROMPT_TOKENS, key)
  end
end)
result.prompt_s = result.prompt_s / PROMPTS
print(json.encode(result))
