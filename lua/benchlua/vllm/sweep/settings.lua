-- The parameter files of `vllm bench sweep`, and what a setting does to a command.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local lists = require("benchlua.util.lists")
local python = require("benchlua.vllm.output.python")

local NAME_KEY = "_benchmark_name"
local PYTHON_WORDS = { ["true"] = "True", ["false"] = "False", null = "None" }

local M = {}

---@param path? string without one, a single setting that changes nothing
---@return VllmObject[]
function M.read(path)
  if not path then return { python.object() } end
  local source, why = fs.read_text(path)
  local document ---@type any
  if source then
    document, why = python.load(source)
  end
  if why then errors.usage("cannot read the parameter file %s: %s", path, why) end
  local settings, names = {}, type(document) == "table" and document.keys
  for i, entry in ipairs(names or type(document) == "table" and document or {}) do
    local fields = names and document.values[entry] or not names and entry
    if type(fields) ~= "table" or not fields.keys then
      errors.usage('%s: setting %d must be an object, such as {"max_num_seqs": 64}', path, i)
    end
    settings[i] = names and python.object():set(NAME_KEY, entry):extend(fields) or fields
  end
  if not settings[1] then
    errors.usage('%s holds no setting: write a list such as [{"max_num_seqs": 64}]', path)
  end
  return settings
end

---@param setting VllmObject
---@param key string
---@return string as Python's `str` gives it, but JSON for a list or an object
function M.text(setting, key)
  local value, parts = setting:get(key), {}
  if value == nil then return "None" end
  if type(value) == "boolean" then return value and "True" or "False" end
  if type(value) == "string" then return value end
  if type(value) == "number" and value - value ~= 0 then return python.repr(value) end
  python.dump(function(piece)
    parts[#parts + 1] = piece
  end, value, nil, setting.floats[key], true)
  return table.concat(parts)
end

---@param setting VllmObject
---@return string? name nil if it changes nothing
function M.name(setting)
  if setting:get(NAME_KEY) then return M.text(setting, NAME_KEY) end
  local parts = {}
  for i, key in ipairs(setting.keys) do
    local value = M.text(setting, key)
    -- vLLM's names spell an object as Python does.
    if type(setting:get(key)) == "table" then
      value = value:gsub('"', "'"):gsub("%f[%w']%l+%f[,}%]]", PYTHON_WORDS)
    end
    parts[i] = key .. "=" .. value
  end
  return parts[1] and table.concat(parts, "-")
end

---@param flag string
---@return string with dashes up to its first dot, since what follows that is a key of some JSON
local function dashed(flag)
  local head, rest = flag:match("^([^.]*)(.*)$")
  return head:gsub("_", "-") .. rest
end

---Each key replaces its flag in the command, or is appended.
---@param setting VllmObject
---@param command string[]
---@return string[]
function M.apply(setting, command)
  local words = { unpack(command) }
  for _, key in ipairs(lists.without(setting.keys, NAME_KEY)) do
    local value, flag, place, length = setting:get(key), dashed(key), #words + 1, 0
    local new = { "--" .. flag, M.text(setting, key) }
    if type(value) == "boolean" then
      new =
        { key:find(".", 1, true) and ("--%s=%s"):format(flag, value) or (value and "--" or "--no-") .. flag }
    end
    for i, word in ipairs(words) do
      if word:find("^%-%-") and dashed(word:match("^%-%-([^=]*)")) == flag then
        place, length = i, new[2] and not word:find("=") and 2 or 1
      end
    end
    for _ = 1, length do
      table.remove(words, place)
    end
    for i, word in ipairs(new) do
      table.insert(words, place + i - 1, word)
    end
  end
  return words
end

return M
