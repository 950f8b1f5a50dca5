-- benchlua list: the backends, datasets and arrival patterns at hand, and where each was found.
local assets = require("benchlua.native.assets")
local backend = require("benchlua.api.backend")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local installed = require("benchlua.api.installed")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local presets = require("benchlua.cli.shortcut.presets")
local text = require("benchlua.util.text")

local KINDS = { "backends", "datasets", "arrivals", "presets", "files" }
local PURPOSES = {
  datasets = {
    agents = "recorded agent sessions, for bl.replay",
    file = "your own prompts or conversations, from JSON, JSON Lines or CSV",
    hf = "a dataset of the Hugging Face Hub",
    log = "a gateway's log of request bodies, for bl.replay",
    prefix = "synthetic prompts that share prefixes, for a prefix cache",
    random = "synthetic prompts of set lengths",
    sharegpt = "conversations in ShareGPT's format",
    sonnet = "prompts made of lines of a text",
    trace = "a recorded trace of times and lengths",
  },
  arrivals = {
    constant = "even gaps",
    gamma = "random gaps, burstier or smoother than Poisson",
    poisson = "random gaps (the default)",
    trace = "each item at its own time",
  },
}

local parser =
  parsers.new("list", "Show the backends, datasets, arrival patterns, presets and installed files.")
parser:argument("kind", "backends, datasets, arrivals, presets or files (default: all)."):args("?")
parser:option("--scenario", "Look for backends/ beside this file, not in this folder."):argname("FILE")

local M = { parser = parser }

---@param rows string[][]
---@return string
local function columns(rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      row[i] = text.printable(cell)
      widths[i] = math.max(widths[i] or 0, #row[i])
    end
  end
  for n, row in ipairs(rows) do
    for i = 1, #row - 1 do
      row[i] = row[i] .. (" "):rep(widths[i] - #row[i])
    end
    lines[n] = "  " .. text.trim(table.concat(row, "  ")) .. "\n"
  end
  return table.concat(lines)
end

---One file that does not load must not hide the others.
---@param entry { name: string, source: string, hidden: boolean }
---@return string[]
local function backend_row(entry)
  if entry.hidden then return { entry.name, entry.source, "-", "-", "(not used: one above has its name)" } end
  local ok, found = pcall(backend.load, entry)
  if not ok then return { entry.name, entry.source, "-", "-", "BROKEN: " .. tostring(found) } end
  return {
    entry.name,
    entry.source,
    tostring(found.port or "-"),
    found.key_env or "-",
    found.description or "",
  }
end

---@return string
local function backends_section()
  local rows = { { "NAME", "FROM", "PORT", "KEY", "SPEAKS" } }
  for _, entry in ipairs(backend.list()) do
    rows[#rows + 1] = backend_row(entry)
  end
  local heading = "Backends, looked for in %s, then $BENCHLUA_PATH, then built in:\n"
  return heading:format(text.printable(paths.resolve("backends/"))) .. columns(rows)
end

---@param kind string
---@return string
local function modules_section(kind)
  local rows = {}
  for i, name in ipairs(assets.modules("benchlua." .. kind)) do
    rows[i] = { ("bl.%s.%s"):format(kind, name), PURPOSES[kind][name] or "" }
  end
  return (kind == "datasets" and "Datasets:\n" or "Arrival patterns:\n") .. columns(rows)
end

---@return string
local function presets_section()
  local rows = {}
  for i, name in ipairs(presets.NAMES) do
    rows[i] = { name, presets.source(name):match("^%-%- ([^\n]*)") }
  end
  return "Presets, for --preset (--emit-scenario prints one):\n" .. columns(rows)
end

---@return string
local function files_section()
  local rows = {}
  for i, name in ipairs({ "docs", "scenarios", "datasets", "types", "deploy" }) do
    rows[i] = { name, installed.folder(name) or "(not found beside the program)" }
  end
  return "The manual, the examples and the types for editors:\n" .. columns(rows)
end

---@type table<string, fun(kind: string): string>
local SECTIONS = {
  backends = backends_section,
  datasets = modules_section,
  arrivals = modules_section,
  presets = presets_section,
  files = files_section,
}

---@param args table
---@return integer exit_code
function M.main(args)
  if args.kind and not SECTIONS[args.kind] then
    errors.usage("cannot list `%s`; %s", args.kind, text.suggest(args.kind, KINDS))
  elseif args.scenario and not fs.stat(args.scenario) then
    errors.usage("there is no file %s", args.scenario)
  end
  paths.base = paths.dirname(args.scenario or ".")
  local sections = {}
  for i, kind in ipairs(args.kind and { args.kind } or KINDS) do
    sections[i] = SECTIONS[kind](kind)
  end
  log.out(table.concat(sections, "\n"))
  return 0
end

return M
