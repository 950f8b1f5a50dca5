-- Finds the tokenizer that the user named, or the one that belongs to a model.
local hub_tokenizer = require("benchlua.text.hub_tokenizer")
local errors = require("benchlua.util.errors")
local files = require("benchlua.text.files")
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")

local locate = {}

local NO_FILES = "there is neither a tokenizer.json nor a vocab.json with merges.txt"

---@param name string
---@return ExactTokenizer?
---@return string? why
local function load_named(name)
  for _, path in ipairs({ paths.resolve(name), name }) do -- from the scenario's folder, else the current one
    local info = fs.stat(path)
    if info then
      local tokenizer, why = (info.kind == "directory" and files.load_folder or files.load_file)(path)
      return tokenizer, why or NO_FILES
    end
  end
  local hub_name = not name:find("%.json$") and hub_tokenizer.parse(name)
  if not hub_name then return nil, "there is no such file or folder" end
  local tokenizer, why = hub_tokenizer.cached(hub_name)
  if tokenizer or why then return tokenizer, why end
  tokenizer, why = hub_tokenizer.fetch(hub_name, false)
  return tokenizer, why and "there is no such file or folder, and " .. why
end

---@param name string a file, a folder or a hub name
---@return ExactTokenizer
function locate.named(name)
  local tokenizer, why = load_named(name)
  if not tokenizer then
    errors.usage(
      "tokenizer %s: %s\nGive a tokenizer.json, its folder or a hub name; or leave it out, to use the model's.",
      name,
      why
    )
  end
  return tokenizer --[[@as ExactTokenizer]]
end

---Never fails, and never waits long.
---@param model string as the server calls it: often a hub name, or a folder on the server's machine
---@return ExactTokenizer?
---@return string? why nil where there was nowhere to look
function locate.for_model(model)
  local tokenizer, why = files.load_folder(model)
  local hub_name = hub_tokenizer.parse(model)
  if tokenizer or why or not hub_name then return tokenizer, why end
  tokenizer, why = hub_tokenizer.cached(hub_name)
  if tokenizer or why or not hub_name.has_owner or model:find("%.gguf$") then return tokenizer, why end
  return hub_tokenizer.fetch(hub_name, true)
end

return locate
