-- The section that lets a reader repeat what was measured.
local markup = require("benchlua.report.markup")
local shell = require("benchlua.util.shell")
local text = require("benchlua.util.text")

local h, quoted = markup.element, shell.quote

local MAX_SOURCE_BYTES = 100000

local reproduce = {}

---The command as a shell takes it.
---@param run table
---@return string
function reproduce.command(run)
  local words = { "benchlua" }
  for i, word in ipairs(run.command or {}) do
    words[#words + 1] = not (i == 1 and tostring(word):find("benchlua$")) and quoted(word) or nil
  end
  return table.concat(words, " ")
end

---@param map table?
---@return string?
local function pairs_of(map)
  local parts = {}
  for i, name in ipairs(text.sorted_keys(map or {})) do
    parts[i] = ("%s %s"):format(name, (map or {})[name])
  end
  return parts[1] and table.concat(parts, ", ")
end

---@param page report.Document
---@param run table run.json; for a study, that of its first run
---@param single boolean whether the seed, salt and parameters are those of the whole page
function reproduce.section(page, run, single)
  local host = run.host or {}
  local setting = page:list({
    { "Command", h("code", reproduce.command(run)) },
    {
      "Same prompts",
      single and h("code", ("--seed %s --salt %s"):format(quoted(run.seed), quoted(run.salt))),
    },
    { "Server", single and run.server and h("code", tostring(run.server.command)) },
    { "Parameters", single and pairs_of(run.params) },
    { "Client", host.name and ("%s, %s cores, Linux %s"):format(host.name, host.cores, host.kernel) },
    { "Versions", pairs_of(run.versions) },
  })
  local source = type(run.source) == "string" and text.clip(run.source:gsub("\t", "  "), MAX_SOURCE_BYTES)
  page:section(
    "Reproduce",
    { page:card(nil, setting), page:card("Scenario", source and h("pre", source) or nil) }
  )
end

return reproduce
