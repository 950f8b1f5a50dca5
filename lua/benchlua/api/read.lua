local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local installed = require("benchlua.api.installed")

---A file's bytes, unchanged.
---@param path string from the scenario's folder
---@return string
return function(path)
  local content, why = fs.read(installed.resolve(path))
  if not content then errors.misuse("cannot read %s: %s", installed.resolve(path), why) end
  return content --[[@as string]]
end
