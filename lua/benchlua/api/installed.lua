-- The examples, types and docs that come with the program, wherever it was unpacked or built.
local fs = require("benchlua.native.fs")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")

local installed = {}

---@param name "scenarios"|"datasets"|"types"|"deploy"|"docs"
---@return string? folder nil if the program was moved away from its files
function installed.folder(name)
  local above = paths.dirname(paths.dirname(fs.real_path("/proc/self/exe") or "/"))
  -- An installed program lies in PREFIX/bin, and a built one in a folder of the checkout.
  for _, parent in ipairs({ "share/benchlua", "share/doc/benchlua", "" }) do
    local folder = paths.join(paths.join(above, parent), name)
    if fs.stat(folder) then return folder end
  end
end

---Lets the manual's `scenarios/hello.lua` and `datasets/question.wav` work in any folder.
---@param written string as the user gave it
---@param path string where that leads
---@return string path the same, unless nothing is there and an example has that name
function installed.or_example(written, path)
  local kind, name = written:match("^(%l+)/([%w-]+%.%w+)$")
  if kind ~= "scenarios" and kind ~= "datasets" or fs.stat(path) then return path end
  local folder = installed.folder(kind)
  local example = folder and paths.join(folder, name)
  if not example or not fs.stat(example) then return path end
  log.warn_once(example, "there is no %s here, so this is the installed example %s", written, example)
  return example
end

---A file of data as a scenario means it.
---@param written string
---@return string path
function installed.resolve(written)
  return installed.or_example(written, paths.resolve(written))
end

return installed
