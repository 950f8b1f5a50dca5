-- Reads the --help of every command. The man page and the completions are made from it, so they
-- cannot drift from the parsers, whether those are written in Lua or, like the mock's, in C.
local commands = require("benchlua.cli.commands")
local errors = require("benchlua.util.errors")
local text = require("benchlua.util.text")

local help_pages = {}

---@class benchlua.HelpEntry
---@field label string such as "-p NAME=VALUE, --param NAME=VALUE"
---@field description string

---@class benchlua.HelpSection
---@field title? string
---@field entries benchlua.HelpEntry[]
---@field lines string[] prose

---@class benchlua.HelpPage
---@field name string the last word of the command
---@field path string such as "bench serve"
---@field summary string
---@field sections benchlua.HelpSection[] the first is the usage
---@field commands benchlua.HelpPage[]

local DESCRIPTION_INDENT = 20

---@param line string without its indent
---@return string label
---@return string description
local function split_entry(line)
  local label, description = line:match("^(.-)%s%s+(.*)")
  if not label then
    label, description = line:match("^(%-.-) (%l.*)") -- a long label leaves only one space
  end
  return label or line, description or ""
end

---@param entries benchlua.HelpEntry[]
---@param line string
local function add_entry_line(entries, line)
  local indent, rest = line:match("^(%s*)(.*)")
  local last = entries[#entries]
  local label, description = split_entry(rest)
  if last and last.label:find(",$") then
    last.label, last.description =
      last.label .. " " .. label, text.trim(last.description .. " " .. description)
  elseif last and #indent >= DESCRIPTION_INDENT then
    last.description = text.trim(last.description .. " " .. rest)
  else
    entries[#entries + 1] = { label = label, description = description }
  end
end

---@param paragraph string
---@return benchlua.HelpSection
local function parse_section(paragraph)
  local title, body = paragraph:match("^(%S[^\n]*):\n( .*)")
  if title and title:find("^Example") then
    title, body = nil, nil
  end
  local section = { title = title, entries = {}, lines = {} }
  for line in (body or paragraph):gmatch("[^\n]+") do
    if title then
      add_entry_line(section.entries, line)
    else
      table.insert(section.lines, line)
    end
  end
  return section
end

---@param path string
---@return string
local function help_of(path)
  -- The shell's parent is this process, whatever its file is called.
  local pipe = assert(io.popen(("/proc/$PPID/exe %s --help"):format(path)))
  local help = pipe:read("*a")
  pipe:close()
  if not help:find("^Usage: ") then errors.usage("cannot read the output of `benchlua %s --help`", path) end
  return help
end

---@param path string
---@param summary string
---@return benchlua.HelpPage
local function read_page(path, summary)
  local page = { name = path:match("%S+$"), path = path, summary = summary, sections = {}, commands = {} }
  for paragraph in (help_of(path) .. "\n\n"):gmatch("([^\n].-)\n\n+") do
    local section = parse_section(paragraph)
    table.insert(page.sections, section)
    for _, entry in ipairs(section.title == "Commands" and section.entries or {}) do
      table.insert(page.commands, read_page(path .. " " .. entry.label:match("[%w-]+"), entry.description))
    end
  end
  return page
end

---@return benchlua.HelpPage[]
function help_pages.read()
  local pages = {}
  for i, command in ipairs(commands) do
    pages[i] = read_page(command.name, command.summary)
  end
  return pages
end

return help_pages
