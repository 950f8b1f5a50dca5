-- `--config FILE.yaml`, turned into command-line words.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")
local values = require("benchlua.vllm.flags.values")
local yaml = require("yaml")

local M = {}

-- A flag's own value keeps its text, since it becomes a word again: `1.10` must not turn into `1.1`.
-- Numbers are numbers inside a map that a flag takes as JSON.
---@param word string
---@param typed boolean
---@return any
local function plain_scalar(word, typed)
  local number = word:find("%d") and values.number(word)
  if number then return typed and number or word end
  if word == "" or word == "~" or word:lower() == "null" then return json.null end
  if text.boolean(word) ~= nil then return text.boolean(word) end
  return word == ".inf" and "inf" or word
end

---@class YamlReader
---@field next_event fun(): table libyaml's parser
---@field anchors table<string, any>
local Reader = {}
Reader.__index = Reader

---Worded as libyaml words its own errors.
---@param event table
---@param why string
local function refuse(event, why)
  error(("%s at document: 1, line: %d"):format(why, event.start_mark.line + 1), 0)
end

---@param maps_above integer
---@return any[]
function Reader:list(maps_above)
  local list = json.array()
  for event in self.next_event do
    if event.type == "SEQUENCE_END" then break end
    local item = self:value(event, maps_above)
    -- A flag's values are words, also where YAML sees a map without braces, as in `goodput: [ttft: 500]`.
    if maps_above == 1 and event.type == "MAPPING_START" then
      if event.style == "BLOCK" then refuse(event, "a flag's values are words") end
      if event.start_mark.index == event.end_mark.index then item = ("%s: %s"):format(next(item)) end
    end
    list[#list + 1] = item
  end
  return list
end

---@param map table to fill
---@param start table the event that opened it
---@param maps_above integer
---@return table
function Reader:map(map, start, maps_above)
  for key in self.next_event do
    if key.type == "MAPPING_END" then break end
    if key.type ~= "SCALAR" or (start.style == "FLOW" and key.style == "PLAIN" and key.value:find(":")) then
      refuse(key, "expected `name: value`")
    end
    local value = self:value(self.next_event(), maps_above + 1)
    if key.value == "<<" and type(value) == "table" then
      for name, merged in pairs(value) do
        if map[name] == nil then map[name] = merged end
      end
    else
      map[key.value] = value
    end
  end
  return map
end

---@param event table the first of the value
---@param maps_above integer
---@return any
function Reader:value(event, maps_above)
  local value = event.value
  if event.type == "ALIAS" then
    value = self.anchors[event.anchor]
    if value == nil then refuse(event, "anchors are set (&name) before they are used (*name)") end
  elseif event.type == "SEQUENCE_START" then
    value = self:list(maps_above)
  elseif event.type == "MAPPING_START" then
    value = self:map({}, event, maps_above)
  elseif event.style == "PLAIN" and event.tag ~= "tag:yaml.org,2002:str" then
    value = plain_scalar(value, maps_above > 1)
  end
  if event.anchor then self.anchors[event.anchor] = value end
  return value
end

---@param source string
---@return table<string, any> settings of all its documents
local function parse(source)
  local reader, settings = setmetatable({ next_event = yaml.parser(source), anchors = {} }, Reader), {}
  for event in reader.next_event do
    if event.type == "MAPPING_START" then
      reader:map(settings, event, 0)
    elseif event.type == "SEQUENCE_START" or (event.value or "") ~= "" then
      refuse(event, "expected `name: value` here")
    end
  end
  return settings
end

---Files that earlier releases read keep their meaning, though YAML forbids or reads otherwise `label: a: b`,
---`- ttft: 500` under a flag, `{top_k:5}` and JSON's surrogate pairs. This spells such a line as YAML.
---@param line string
---@return string
local function respelled(line)
  local head, value = line:match("^( *%-%s+)(.*)$")
  if not head then
    head, value = line:match("^(.-:%s+)(.*)$")
  end
  if not head or value:find("^[&*!|>']") then return line end
  if not value:find('^[[{"]') then return head .. json.encode(text.trim((value:gsub("%s#.*", "")))) end
  value = value:gsub("\\u[dD][89abAB]%x%x\\u%x%x%x%x", function(pair)
    return (json.decode('"' .. pair .. '"'))
  end)
  return head .. (value:find("^{") and value:gsub("([{,]%s*[%w_.-]+):%f[^:%s]", "%1: ") or value)
end

---@param path string
---@return table<string, any>
local function load_file(path)
  local content, why = fs.read_text(path)
  if not content then return errors.usage("--config: %s: %s", path, why) end
  content = json.decode(json.encode(content)) -- libyaml refuses stray bytes, even in a comment
  local lines = {}
  for line in (content:gsub("\r\n?", "\n") .. "\n"):gmatch("([^\n]*)\n") do
    lines[#lines + 1] = line:find("^%s*$") and "" or line:gsub("^\t%s*#", "#")
    -- YAML would take a no-break space for a part of the name.
    if lines[#lines]:find("^ *\194\160") or line:find("^ *[%w_-]+:\194\160") then
      errors.usage("%s:%d: YAML needs plain spaces here, not a no-break space", path, #lines)
    end
  end
  while true do
    local ok, result = pcall(parse, table.concat(lines, "\n"))
    if ok then return result end
    local problem, number = result:match("^(.-) at document"), result:match("line: (%d+)")
    number = math.min(tonumber(number) or 1, #lines)
    local line = lines[number]
    lines[number] = respelled(line)
    if line:find("^ *\t") then problem = "YAML needs plain spaces here, not a tab" end
    if lines[number] == line then errors.usage("%s:%d: %s", path, number, problem or result) end
  end
end

---The settings in a file, by flag name. A value is a boolean, or the words that follow the flag.
---@param path string
---@return table<string, boolean|string[]>
function M.read(path)
  local map, settings = load_file(path), {}
  if next(map) == nil then errors.usage("--config: %s sets nothing", path) end
  for name, value in pairs(map) do
    if type(value) == "boolean" then
      settings[name] = value
    elseif value ~= json.null then
      local ok, encoded = pcall(json.encode, value)
      if not ok then
        errors.usage("%s: `%s` is nested too deep, or holds a number that JSON lacks", path, name)
      end
      local items = encoded:find("^%[") and value or { type(value) == "table" and encoded or value }
      local words = {}
      for i, item in ipairs(items) do
        words[i] = type(item) == "string" and item or json.encode(item)
      end
      settings[name] = #words > 0 and words or nil
    end
  end
  return settings
end

return M
