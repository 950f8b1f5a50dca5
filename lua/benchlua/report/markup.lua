-- Builds HTML and XML in which every string is text: only what this module made passes as markup.
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

---@class report.Markup
---@field source string
local Markup = {}

---@alias report.Content string|number|false|report.Markup|report.Content[]

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

local markup = {}

---@param value any
---@return string
local function escape(value)
  local printable = text.printable(secrets.redact(tostring(value)), true)
  return (printable:gsub("[&<>\"']", ENTITIES))
end

---@param content report.Content?
---@param parts string[]
local function append(content, parts)
  if getmetatable(content) == Markup then
    parts[#parts + 1] = content.source ---@diagnostic disable-line: need-check-nil, undefined-field
  elseif type(content) == "table" then
    for i = 1, table.maxn(content) do
      append(content[i], parts)
    end
  elseif content then
    parts[#parts + 1] = escape(content)
  end
end

---For the project's own text alone: a style sheet, a script.
---@param source string
---@return report.Markup
function markup.trusted(source)
  return setmetatable({ source = source }, Markup)
end

local VOID = { meta = true, link = true }
-- A line break after these keeps the file readable and changes nothing on the page.
local INLINE =
  { a = true, b = true, abbr = true, code = true, span = true, small = true, td = true, th = true }

---An element. Named fields are its attributes and the rest its children, of which nil and false are left out.
---@param tag string a name with any classes, such as "div.card.wide"
---@param content table|report.Content|nil
---@return report.Markup
function markup.element(tag, content)
  local name, classes = tag:match("^([^.]+)%.?(.*)$")
  local parts = { "<", name, classes ~= "" and (' class="%s"'):format((classes:gsub("%.", " "))) or "" }
  if type(content) == "table" and getmetatable(content) ~= Markup then
    for _, key in ipairs(text.sorted_keys(content)) do
      if type(key) == "string" and content[key] then
        parts[#parts + 1] = (' %s="%s"'):format(key, escape(content[key]))
      end
    end
  end
  parts[#parts + 1] = ">"
  append(content, parts)
  parts[#parts + 1] = (VOID[name] and "" or "</" .. name .. ">") .. (INLINE[name] and "" or "\n")
  return markup.trusted(table.concat(parts))
end

return markup
