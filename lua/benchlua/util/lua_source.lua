-- Prints values as Lua that a person can read and edit. Whatever a string holds, it stays a string.
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local M = {}

local WIDTH = 100
local Code, Fields, Call = {}, {}, {}
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }

---@alias LuaField { [1]: string, [2]: any, [3]: string? } name, value, comment

---Lua source, to be printed as it is.
---@param source string
---@return table
function M.code(source)
  return setmetatable({ source }, Code)
end

---A table whose fields keep their order. Those without a value are left out.
---@param fields LuaField[]
---@return table
function M.fields(fields)
  local present = {}
  for _, field in ipairs(fields) do
    present[#present + 1] = field[2] ~= nil and field or nil
  end
  return setmetatable(present, Fields)
end

---@param name string
---@param ... any
---@return table
function M.call(name, ...)
  return setmetatable({ name = name, ... }, Call)
end

---@param value string
---@return string
local function quote(value)
  local unsafe = text.printable(value) == value and '["\\]' or '[%c"\\\128-\255]'
  return '"'
    .. value:gsub(unsafe, function(char)
      return ESCAPES[char] or ("\\%03d"):format(char:byte())
    end)
    .. '"'
end

---@param key string
---@return string
local function key_of(key)
  local is_name = key:find("^[%a_][%w_]*$") and loadstring("local " .. key)
  return (is_name and key or "[" .. quote(key) .. "]") .. " = "
end

---@param value table
---@return { lead: string, value: any, comment: string? }[]
local function entries_of(value)
  local entries = {}
  if getmetatable(value) == Fields then
    for i, field in ipairs(value) do
      entries[i] = { lead = key_of(field[1]), value = field[2], comment = field[3] }
    end
  else
    for i, key in ipairs(value[1] == nil and text.sorted_keys(value) or value) do
      local listed = value[1] ~= nil
      entries[i] = { lead = listed and "" or key_of(key), value = value[listed and i or key] }
    end
  end
  return entries
end

local render

---@param entries { lead: string, value: any, comment: string? }[]
---@param indent string
---@param used integer columns taken on this line
---@return string
local function render_table(entries, indent, used)
  local inner, short, lines, fits = indent .. "  ", {}, { "{" }, true
  for i, entry in ipairs(entries) do
    short[i] = entry.lead .. render(entry.value, inner, #inner + #entry.lead)
    fits = fits and not entry.comment and not short[i]:find("\n")
    lines[#lines + 1] = entry.comment and inner .. "-- " .. entry.comment or nil
    lines[#lines + 1] = inner .. short[i] .. ","
  end
  local line = "{ " .. table.concat(short, ", ") .. " }"
  if fits and used + #line + 2 <= WIDTH then return line end
  return table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---@param call table
---@param indent string
---@param used integer
---@return string
local function render_call(call, indent, used)
  local rendered = call.name .. "("
  for i, argument in ipairs(call) do
    rendered = rendered .. (i > 1 and ", " or "")
    rendered = rendered .. render(argument, indent, used + #rendered)
  end
  return rendered .. ")"
end

---@param value any
---@param indent string
---@param used integer
---@return string
function render(value, indent, used)
  local kind = getmetatable(value)
  if value == json.null then
    return "bl.json.null"
  elseif type(value) == "string" then
    return quote(value)
  elseif type(value) == "number" then
    return (text.digits(value):gsub("inf", "math.huge"))
  elseif type(value) ~= "table" then
    return tostring(value)
  elseif kind == Code then
    return (value[1]:gsub("\n", "\n" .. indent))
  elseif kind == Call then
    return render_call(value, indent, used)
  elseif next(value) == nil then
    return json.encode(value) == "[]" and kind ~= Fields and "bl.json.array()" or "{}"
  end
  return render_table(entries_of(value), indent, used)
end

---@param value any
---@param indent? string of the line that it starts on
---@param used? integer columns that are taken on that line
---@return string
function M.value(value, indent, used)
  return render(value, indent or "", used or 0)
end

---@param lead string such as "return " or "local x = "
---@param value any
---@return string
function M.statement(lead, value)
  return lead .. render(value, "", #lead) .. "\n"
end

return M
