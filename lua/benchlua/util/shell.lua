-- Words as a POSIX shell reads them, and the variables that it hands on.
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local shell = {}

---@param name string of an environment variable
---@return string? value without the spaces round it; nil if it is unset or blank
function shell.variable(name)
  local value = text.trim(os.getenv(name) or "")
  return value ~= "" and value or nil
end

---@param word any
---@return string
function shell.quote(word)
  word = tostring(word)
  return word:find("^[%w@%%+=:,./_-]+$") and word or "'" .. word:gsub("'", "'\\''") .. "'"
end

---@param words any[]
---@return string line
function shell.join(words)
  return table.concat(lists.map(words, shell.quote), " ")
end

---@param line string
---@return string? quote the one that is open at its end
local function open_quote(line)
  local open, at = {}, 1
  while at <= #line do
    local character, innermost = line:sub(at, at), open[#open]
    if character == innermost then
      table.remove(open)
    elseif innermost ~= "'" and character == "\\" then
      at = at + 1
    elseif innermost ~= "'" and line:find("^%$%(", at) then
      open[#open + 1] = ")"
    elseif innermost ~= "'" and innermost ~= '"' and character:find("['\"]") then
      open[#open + 1] = character
    end
    at = at + 1
  end
  return open[#open] ~= ")" and open[#open] or nil
end

---@param line string the start of a shell line, which may end inside quotes
---@param value string
---@return string text to put after it, of which the shell reads exactly `value`
function shell.insert(line, value)
  local quoted = shell.quote(value)
  local quote = quoted ~= value and open_quote(line) or ""
  return quote .. quoted .. quote
end

---Splits a line at its spaces, as far as quotes and backslashes let it. Nothing is expanded.
---@param line string
---@return string[]? words nil if a quote is not closed
function shell.split(line)
  local words, word, quote, at = {}, nil, nil, 1
  while at <= #line do
    local character, following = line:sub(at, at), line:sub(at + 1, at + 1)
    if character == "\\" and (not quote or quote == '"' and following:find('["\\]')) then
      word, at = following ~= "\n" and (word or "") .. following or word, at + 1
    elseif character == quote or not quote and character:find("['\"]") then
      word, quote = word or "", not quote and character or nil
    elseif quote or not character:find("%s") then
      word = (word or "") .. character
    else
      words[#words + 1], word = word, nil
    end
    at = at + 1
  end
  words[#words + 1] = word
  return not quote and words or nil
end

return shell
