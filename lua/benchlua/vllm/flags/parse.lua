-- vLLM's command-line syntax, which argparse for Lua does not have: `_` for `-`, unique prefixes, dotted
-- keys into JSON flags, and a configuration file.
local config = require("benchlua.vllm.flags.config")
local engine = require("benchlua.vllm.flags.engine")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local values = require("benchlua.vllm.flags.values")

---@class VllmFlag
---@field [1] string the name, without dashes
---@field [2] string "switch", "toggle" (has a --no- form), or a reader in flags.values
---@field [3] string help
---@field default? string as a user would type it
---@field many? "*"|"+" takes several words
---@field choices? string[]
---@field min? number
---@field above? number
---@field max? number
---@field sets? string the flag that this one is another name for
---@field secret? boolean its value stays out of messages

---@class VllmFlagGroup
---@field title string
---@field exact? boolean not in current vLLM, so never matched by a prefix
---@field [integer] VllmFlag

---@class VllmCommand
---@field name string
---@field summary string
---@field groups VllmFlagGroup[]
---@field engine? boolean takes vLLM's engine flags

---@class VllmArgs values by flag name, with `_` for `-`
---@field given table<string, boolean> the names that the user set
---@field [string] any

local M = {}

---@param word string
---@return boolean
local function is_flag(word)
  return word:find("^%-%-?%a") ~= nil and word ~= "-inf" and not word:find("^[^=]* ")
end

---@param flag VllmFlag
---@return string
local function field_of(flag)
  return ((flag.sets or flag[1]):gsub("-", "_"))
end

---@param flag VllmFlag
---@param word string
---@return any
local function read_word(flag, word)
  local value, wanted = values[flag[2]](word)
  if value == nil then
    wanted = wanted --[[@as string]]
  elseif flag.choices and not lists.contains(flag.choices, word) then
    wanted = "one of " .. table.concat(flag.choices, ", ")
  elseif flag.min and value < flag.min then
    wanted = ("at least %s"):format(flag.min)
  elseif flag.above and value <= flag.above then
    wanted = ("more than %s"):format(flag.above)
  elseif flag.max and value > flag.max then
    wanted = ("at most %s"):format(flag.max)
  end
  if wanted then
    errors.usage("--%s must be %s%s", flag[1], wanted, flag.secret and "" or (", not '%s'"):format(word))
  end
  return value
end

---@class VllmParser
---@field command VllmCommand
---@field flags table<string, VllmFlag>
---@field abbreviable string[]
---@field args VllmArgs
---@field ignored string[] engine flags that were given
local Parser = {}
Parser.__index = Parser

---@param command VllmCommand
---@return VllmParser
local function new_parser(command)
  local self = { command = command, flags = {}, abbreviable = {}, args = { given = {} }, ignored = {} }
  for _, group in ipairs(command.groups) do
    for _, flag in ipairs(group) do
      for _, name in ipairs({ flag[1], flag[2] == "toggle" and "no-" .. flag[1] or nil }) do
        self.flags[name] = flag
        if not group.exact then table.insert(self.abbreviable, name) end
      end
      if flag.default then self.args[field_of(flag)] = read_word(flag, flag.default) end
    end
  end
  return setmetatable(self, Parser)
end

---@param name string as typed, with its dashes
---@return string? full_name nil for an engine flag
function Parser:resolve(name)
  local bare = name:match("^%-%-(.*)")
  if self.flags[bare] then return bare end
  if self.command.engine and engine.has(name) then return nil end
  local matches = lists.map(bare and self.abbreviable, function(candidate)
    return candidate:sub(1, #bare) == bare and candidate
  end)
  if #matches > 1 then
    errors.usage("%s is ambiguous: it could be --%s", name, table.concat(matches, ", --"))
  end
  if #matches == 0 then
    local nearest = text.nearest(bare or name:sub(2), text.sorted_keys(self.flags))
    local hint = nearest and ("; did you mean --%s?"):format(nearest) or "."
    errors.usage("unknown flag %s%s `benchlua bench %s --help` lists them all", name, hint, self.command.name)
  end
  return matches[1]
end

---@param name string the flag's full name
---@param words string[]
function Parser:set(name, words)
  local flag = self.flags[name]
  local field, value = field_of(flag), nil
  if flag[2] == "switch" or flag[2] == "toggle" then
    if #words > 0 then errors.usage("--%s takes no value", name) end
    value = name == flag[1]
  elseif #words == 0 and flag.many ~= "*" then
    errors.usage("--%s needs a value", name)
  elseif flag.many then
    value = {}
    for i, word in ipairs(words) do
      value[i] = read_word(flag, word)
    end
    if self.args.given[field] then
      log.warn(
        "--%s is given twice, and as in vLLM only the last counts; list all values after one flag",
        name
      )
    end
  elseif #words > 1 then
    errors.usage(
      "--%s takes one value, but %d follow it; put quotes around a value with spaces",
      name,
      #words
    )
  else
    value = read_word(flag, words[1])
  end
  self.args[field], self.args.given[field] = value, true
end

---`--flag.a.b VALUE` sets one key of a JSON flag; `--flag.a+ x,y` appends to a list.
---@param name string
---@param path string the keys, with a dot before each
---@param words string[]
function Parser:set_key(name, path, words)
  local flag = self.flags[name]
  local field = field_of(flag)
  if (flag[2] ~= "json" and flag[2] ~= "range_ratio") or #words ~= 1 or path == "." then
    errors.usage("--%s%s: dotted keys are for JSON flags, and take one value", name, path)
  end
  if flag[2] == "range_ratio" then
    local ratio = tables.copy(self.args[field]) ---@type table<string, any>
    ratio[path:sub(2)] = tonumber(words[1]) or words[1]
    return self:set(name, { json.encode(ratio) })
  end
  if not self.args.given[field] then
    self.args[field], self.args.given[field] = {}, true
  end
  local holder, key = self.args, field
  for part in path:gsub("%+$", ""):gmatch("[^.]+") do
    if type(holder[key]) ~= "table" or holder[key] == json.null then holder[key] = {} end
    holder, key = holder[key], part
  end
  if path:sub(-1) == "+" then
    holder[key] = type(holder[key]) == "table" and holder[key] or json.array({})
    lists.append(holder[key], text.split(words[1], "[^,]+"))
  else
    local value = json.decode_keeping_nulls(words[1])
    if value == nil then value = words[1] end
    holder[key] = value
  end
end

---@param typed string a flag as typed, without any `=VALUE`
---@param words string[]
function Parser:take(typed, words)
  local head, path = typed:match("^([^.]*)(.*)$")
  head = head:gsub("_", "-")
  local name = self:resolve(head)
  if not name then
    table.insert(self.ignored, head)
  elseif path ~= "" then
    self:set_key(name, path, words)
  else
    self:set(name, words)
  end
end

---@param path string
function Parser:take_file(path)
  local settings = config.read(path)
  for _, key in ipairs(text.sorted_keys(settings)) do
    local setting = settings[key]
    if setting then
      self:take("--" .. key, setting == true and {} or setting --[[@as string[] ]])
    elseif self.flags["no-" .. key:gsub("_", "-")] then
      self:take("--no-" .. key, {})
    end
  end
end

---@param argv string[]
---@return { flag: string, words: string[] }[]
local function split(argv)
  local uses = {}
  for _, word in ipairs(argv) do
    if is_flag(word) then
      local flag, value = word:match("^([^=]*)=(.*)$")
      uses[#uses + 1] = { flag = flag or word, words = { value } }
    elseif #uses == 0 then
      errors.usage("unexpected '%s': every value follows a flag, as in --model NAME", word)
    else
      table.insert(uses[#uses].words, word)
    end
  end
  return uses
end

---@param command VllmCommand
---@param argv string[] the words after the command's name
---@return VllmArgs
function M.parse(command, argv)
  local parser, uses = new_parser(command), split(argv)
  -- The file comes first wherever it is named, so that the command line wins.
  for _, use in ipairs(uses) do
    if use.flag == "--config" and #use.words == 1 then parser:take_file(use.words[1]) end
  end
  for _, use in ipairs(uses) do
    parser:take(use.flag, use.words)
  end
  if #parser.ignored > 0 then
    local flags = table.concat(parser.ignored, ", ")
    log.warn("engine flags do nothing here; give them to the server when you start it: %s", flags)
  end
  return parser.args
end

return M
