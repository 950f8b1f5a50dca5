-- `--config FILE.yaml`: the part of YAML that such files use, turned into command-line words.
-- What lies outside that part (anchors, tags, multi-line text) is refused by line, never guessed at.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")
local values = require("benchlua.vllm.flags.values")

local M = {}

local BOOLEANS = { ["true"] = true, yes = true, on = true, ["false"] = false, no = false, off = false }

---@class VllmConfigLine
---@field indent integer
---@field text string
---@field where string

---@param line VllmConfigLine
---@param why string
local function refuse(line, why)
  errors.usage("%s: %s", line.where, why)
end

---@param source string
---@param start integer the position of a quote
---@return string? value
---@return integer? after
local function quoted(source, start)
  local quote, at = source:sub(start, start), start + 1
  while at <= #source do
    local char = source:sub(at, at)
    if (quote == '"' and char == "\\") or (quote == "'" and source:sub(at, at + 1) == "''") then
      at = at + 1
    elseif char == quote then
      local inside = source:sub(start + 1, at - 1)
      return quote == "'" and inside:gsub("''", "'") or json.decode(source:sub(start, at)), at + 1
    end
    at = at + 1
  end
end

---Numbers keep their text at the top level, where they become words again: `1.10` must not turn into `1.1`.
---@param word string
---@param typed boolean
---@return any
local function plain(word, typed)
  if BOOLEANS[word:lower()] ~= nil then return BOOLEANS[word:lower()] end
  if word == "" or word == "~" or word:lower() == "null" then return json.null end
  return typed and word:find("%d") and values.number(word) or word:gsub("^%.inf$", "inf")
end

---Reads one value that lies within a line: a scalar, `[a, b]` or `{a: b}`.
---@param line VllmConfigLine
---@param at integer
---@param stops string? the characters that end a plain scalar
---@param typed boolean
---@return any value
---@return integer after
local function inline(line, at, stops, typed)
  local source = line.text
  at = source:match("^%s*()", at)
  local first = source:sub(at, at)
  if first == '"' or first == "'" then
    local value, after = quoted(source, at)
    if not value then refuse(line, "a quoted text does not end on its line") end
    return value, after --[[@as integer]]
  elseif first:find("[&*!|>]") then
    refuse(line, "anchors, tags and multi-line text are not read; put the value on one line")
  elseif first ~= "[" and first ~= "{" then
    local after = stops and source:find(stops, at) or source:find("%s#", at - 1) or #source + 1
    return (plain(text.trim(source:sub(at, after - 1)), typed)), after
  end
  local result, close = first == "[" and json.array({}) or {}, first == "[" and "^%s*%]()" or "^%s*}()"
  at = at + 1
  while not source:find(close, at) do
    local key = #result + 1 ---@type any
    if first == "{" then
      key, at = inline(line, at, "[:,}]", false)
      at = source:match("^%s*:()", at) or refuse(line, "expected `key: value` inside { }")
      key = tostring(key)
    end
    result[key], at = inline(line, at, "[,%]}]", typed or first == "{")
    at = source:match("^%s*,()", at)
      or source:find(close, at) and at
      or refuse(line, "a bracket is not closed")
  end
  return result, source:match(close, at)
end

---@param line VllmConfigLine
---@param at integer
---@param typed boolean
---@return any
local function rest_of(line, at, typed)
  local value, after = inline(line, at, nil, typed)
  if not line.text:find("^%s*$", after) and not line.text:find("^%s*#", after) then
    refuse(line, "there is more after the value")
  end
  return value
end

---Reads the list or map that starts at a line.
---@param lines VllmConfigLine[]
---@param first integer
---@param depth integer
---@return table value
---@return integer after
local function block(lines, first, depth)
  local indent, is_list = lines[first].indent, lines[first].text:find("^%-%s") ~= nil
  local result, i = is_list and json.array({}) or {}, first
  while lines[i] and lines[i].indent == indent and (lines[i].text:find("^%-%s") ~= nil) == is_list do
    local line, below = lines[i], lines[i + 1]
    local key, at = #result + 1, 2 ---@type any, integer
    if not is_list then
      key, at = (line.text .. " "):match("^[\"']?(.-)[\"']?%s*:()%s")
      if not key then refuse(line, "expected `name: value`") end
    end
    local value = rest_of(line, at, depth > (is_list and 1 or 0))
    local nests = below and (below.indent > indent or not is_list and below.text:find("^%-%s"))
    if value == json.null and nests then
      value, i = block(lines, i + 1, depth + 1)
    else
      i = i + 1
    end
    result[key] = value
  end
  return result, i
end

---@param path string
---@return VllmConfigLine[]
local function lines_of(path)
  local content, why = fs.read(path)
  if not content then return errors.usage("--config: %s", why) end
  if content:find("%z") then errors.usage("--config: %s is UTF-16, or not text; save it as UTF-8", path) end
  local lines, number = {}, 0
  for line in (content:gsub("^\239\187\191", ""):gsub("\r\n?", "\n") .. "\n"):gmatch("([^\n]*)\n") do
    number = number + 1
    local indent, rest = line:match("^( *)(.-)%s*$")
    if not rest:find("^%s*#") and rest ~= "" and rest ~= "---" then
      lines[#lines + 1] = { indent = #indent, text = rest, where = ("%s:%d"):format(path, number) }
      if rest:find("^\t") or rest:find("^\194\160") or rest:find("^[%w_-]+:\194\160") then
        refuse(lines[#lines], "YAML needs plain spaces here, not a tab or a no-break space")
      end
    end
  end
  return lines
end

---The settings in a file, by flag name. A value is a boolean, or the words that follow the flag.
---@param path string
---@return table<string, boolean|string[]>
function M.read(path)
  local lines = lines_of(path)
  if #lines == 0 then errors.usage("--config: %s sets nothing", path) end
  local map, after = block(lines, 1, 0)
  if lines[after] or map[1] ~= nil then refuse(lines[after] or lines[1], "expected `name: value` here") end
  local settings = {}
  for name, value in pairs(map) do
    if type(value) == "boolean" then
      settings[name] = value
    elseif value ~= json.null then
      local encoded = json.encode(value)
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
