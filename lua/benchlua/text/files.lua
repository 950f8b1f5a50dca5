-- Loads a tokenizer from tokenizer.json, or from vocab.json with merges.txt.
local fs = require("benchlua.native.fs")
local native = require("benchlua.native.tokenizer")
local paths = require("benchlua.util.paths")

local files = {}

local HEAD_BYTES = 64

-- What lies beside a tokenizer in a model's folder, and is named by mistake or in its place.
local COMPANIONS = { ["vocab.json"] = true, ["merges.txt"] = true, ["tokenizer_config.json"] = true }

local NOT_JSON = {
  { "^version https://git%-lfs", "it is a Git LFS pointer; run `git lfs pull`" },
  { "^%s*<", "it is a web page; download the raw file" },
  { "^GGUF", "it is a GGUF model; name the model that it was converted from" },
  { "^\n.\n.<", "it is a SentencePiece model; name the tokenizer.json of the same model" },
}

---@alias TokenizerReader fun(name: string): string?, string? a file's content, or why there is none

---@param path string
---@return string? content
---@return string? why nil if the file is not there
local function read_file(path)
  local info = fs.stat(path)
  if not info or info.kind ~= "file" then
    return nil, info and "it is not a regular file" -- a pipe could block for ever
  end
  local file = io.open(path, "rb")
  if file then
    local head = file:read(HEAD_BYTES) or ""
    file:close()
    for _, kind in ipairs(NOT_JSON) do
      if head:find(kind[1]) then return nil, kind[2] end
    end
  end
  return fs.read_text(path, true) -- a code page cannot hold a vocabulary
end

---@param content string?
---@param why string? if there is no content
---@return ExactTokenizer?
---@return string? why
local function parse(content, why)
  if not content then return nil, why end
  return native.load(content)
end

---@param read TokenizerReader
---@return ExactTokenizer?
---@return string? why nil if the files are not there
local function load_pair(read)
  local contents = {}
  for i, name in ipairs({ "vocab.json", "merges.txt", "tokenizer_config.json" }) do
    local content, why = read(name)
    if why or not (content or contents[2]) then return nil, why and name .. ": " .. why end
    contents[i] = content
  end
  local tokenizer, why = parse(require("benchlua.text.vocab_merges").to_json(unpack(contents, 1, 3)))
  return tokenizer, why and "vocab.json with merges.txt: " .. why
end

---@param read TokenizerReader
---@return ExactTokenizer?
---@return string? why nil if the files are not there
function files.load(read)
  local tokenizer, why = parse(read("tokenizer.json"))
  if tokenizer or why then return tokenizer, why and "tokenizer.json: " .. why end
  return load_pair(read)
end

---@param folder string
---@return ExactTokenizer?
---@return string? why nil if the files are not there
function files.load_folder(folder)
  return files.load(function(name)
    return read_file(paths.join(folder, name))
  end)
end

---@param path string a file that exists
---@return ExactTokenizer?
---@return string? why nil if the files are not there
function files.load_file(path)
  if COMPANIONS[paths.basename(path)] then return files.load_folder(paths.dirname(path)) end
  return parse(read_file(path))
end

return files
