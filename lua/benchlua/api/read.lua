local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")

---A file's bytes, unchanged.
---@param path string from the scenario's folder
---@return string
return function(path)
  local content, why = fs.read(paths.resolve(path))
  if not content then errors.misuse("cannot read %s: %s", paths.resolve(path), why) end
  return content --[[@as string]]
end
