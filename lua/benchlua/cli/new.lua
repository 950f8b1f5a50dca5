-- benchlua new: writes a scenario or a backend to start from.
local assets = require("benchlua.native.assets")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local paths = require("benchlua.util.paths")
local text = require("benchlua.util.text")

local parser = parsers.new("new", "Write a scenario or a backend to start from. No file is overwritten.")
parser:argument("file", "The file to write (default: scenario.lua, or backends/NAME.lua)."):args("?")
parser:option("--backend", "Write a backend of this name instead of a scenario."):argname("NAME")
parser:option("--from", "Start the backend as a copy of this built-in one."):argname("BUILT_IN")

local M = { parser = parser }

---@param template string
---@param values table<string, string>
---@return string
local function filled(template, values)
  return (assert(assets.read("benchlua/templates/" .. template)):gsub("@(%u+)@", values))
end

---@param path string
---@param content string
local function create(path, content)
  if fs.stat(path) then errors.usage("%s exists: remove it, or choose another name", path) end
  local ok, why = fs.mkdirs(paths.dirname(path))
  if ok then
    ok, why = fs.write(path, content)
  end
  if not ok then errors.cannot_write(path, why) end
end

---A path as it is typed in a shell.
---@param path string
---@return string
local function typed(path)
  local shown = text.printable(path)
  return shown:find("[^%w./_+-]") and "'" .. shown:gsub("'", "'\\''") .. "'" or shown
end

---@param file string
---@return string
local function with_extension(file)
  return file:find("%.lua$") and file or file .. ".lua"
end

---@param args { file: string?, backend: string, from: string? }
local function new_backend(args)
  local name = args.backend:gsub("%.lua$", "")
  if not name:find("^%w[%w_-]*$") then
    errors.usage("a backend's name has only letters, digits, - and _, unlike `%s`", args.backend)
  end
  local content = filled("backend.txt", { NAME = name })
  if args.from then
    local known = assets.modules("benchlua.backends")
    content = assets.read(("benchlua/backends/%s.lua"):format(args.from))
      or errors.usage("there is no built-in backend `%s`; %s", args.from, text.suggest(args.from, known))
  end
  local path = with_extension(args.file or ("backends/" .. name))
  create(path, content)
  local flag = typed(args.file and fs.absolute(path) or name)
  local next_step = "benchlua run SCENARIO.lua --backend %s --mock --requests 1 --trace-http"
  log.out(
    ("Wrote %s. With a scenario in this folder, try:\n  " .. next_step .. "\n"):format(typed(path), flag)
  )
end

---@param args table
---@return integer exit_code
function M.main(args)
  if args.backend then
    new_backend(args)
  elseif args.from then
    errors.usage("--from needs --backend NAME, the name of the copy")
  else
    local path = with_extension(args.file or "scenario")
    create(path, filled("scenario.txt", { FILE = typed(path) }))
    log.out(("Wrote %s. Try:\n  benchlua run %s --mock\n"):format(typed(path), typed(path)))
  end
  return 0
end

return M
