-- Shell completions. argparse writes them, for a parser rebuilt from the help pages.
local argparse = require("argparse")
local text = require("benchlua.util.text")

local shells = {}

---@param placeholder string such as "{bash,zsh}"
---@param description string which may end with "One of: a, b."
---@return string[]?
local function choices_of(placeholder, description)
  local list = placeholder:match("^%[?{([%w_,.+-]+)}") or description:match("One of: ([%w_, -]+)%.")
  return list and text.split(list, "[^, ]+")
end

---@param parser any
---@param entry benchlua.HelpEntry
local function add_entry(parser, entry)
  local names, placeholder = {}, nil
  for word in entry.label:gmatch("%S+") do
    local name = word:match("^%-%-?%w[%w_.-]*")
    names[#names + 1] = name
    placeholder = placeholder or not name and word or nil
  end
  if names[1] == "-h" then return end -- every command inherits it
  local element
  if #names == 0 then
    element = parser:argument(entry.label)
  else
    element = parser:option(table.concat(names, " ")):args(placeholder and 1 or 0):count("*")
  end
  element:description(entry.description)
  local choices = placeholder and choices_of(placeholder, entry.description)
  if choices then element:choices(choices) end
end

---@param parent any
---@param page benchlua.HelpPage
local function add_command(parent, page)
  local command = parent:command(page.name, page.summary):add_help(false)
  for _, section in ipairs(page.sections) do
    for _, entry in ipairs(section.title ~= "Commands" and section.entries or {}) do
      add_entry(command, entry)
    end
  end
  for _, child in ipairs(page.commands) do
    add_command(command, child)
  end
end

---@param shell "bash"|"zsh"|"fish"
---@param pages benchlua.HelpPage[]
---@return string
function shells.script(shell, pages)
  local root = argparse("benchlua")
  root:flag("--version", "Name this build.")
  for _, page in ipairs(pages) do
    add_command(root, page)
  end
  return root["get_" .. shell .. "_complete"](root)
end

return shells
