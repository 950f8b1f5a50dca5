-- The man page: a fixed frame around the commands' help pages.
local assets = require("benchlua.native.assets")
local lists = require("benchlua.util.lists")
local system = require("benchlua.native.system")

local man_page = {}

---@param line string
---@return string
local function escape(line)
  return (line:gsub("[\\'-]", { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq" }):gsub("^%.", "\\&."))
end

---@param section benchlua.HelpSection
---@return string
local function render_section(section)
  if not section.title then
    -- Indented lines are laid out by their author; the rest is filled.
    local body = table.concat(lists.map(section.lines, escape), "\n")
    return body:find("\n ") and ".PP\n.nf\n" .. body .. "\n.fi" or ".PP\n" .. body
  end
  local parts = { (".PP\n\\fI%s\\fR"):format(escape(section.title)) }
  for _, entry in ipairs(section.entries) do
    parts[#parts + 1] = (".TP\n\\fB%s\\fR\n%s"):format(escape(entry.label), escape(entry.description))
  end
  return table.concat(parts, "\n")
end

---@param pages benchlua.HelpPage[]
---@param parts string[]
---@return string[] parts
local function render_pages(pages, parts)
  for _, page in ipairs(pages) do
    parts[#parts + 1] = ".SS benchlua " .. page.path
    for i = 2, #page.sections do -- the usage only repeats the options
      parts[#parts + 1] = render_section(page.sections[i])
    end
    render_pages(page.commands, parts)
  end
  return parts
end

---@param pages benchlua.HelpPage[]
---@return string
function man_page.render(pages)
  local frame = assert(assets.read("benchlua/cli/manual/frame.1"))
  local fields =
    { VERSION = system.versions().benchlua, COMMANDS = table.concat(render_pages(pages, {}), "\n") }
  return (frame:gsub("@(%u+)@", fields))
end

return man_page
