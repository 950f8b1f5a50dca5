-- The examples, types and docs that come with the program, wherever it was unpacked or built.
local fs = require("benchlua.native.fs")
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

---Lets the manual's `scenarios/hello.lua` work in any folder.
---@param path string that does not exist
---@return string? path of the example that it names
function installed.example(path)
  local name = path:match("^scenarios/([%w-]+%.lua)$")
  local folder = name and installed.folder("scenarios")
  local example = folder and paths.join(folder, name)
  return example and fs.stat(example) and example or nil
end

return installed
