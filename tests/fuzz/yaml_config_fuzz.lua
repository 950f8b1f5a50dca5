-- Input: the file of `bench serve --config`.
-- Properties: reading ends, a refusal is a message for the user, and a setting is a switch or words.
local config = require("benchlua.vllm.flags.config")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")

return function(input)
  local path = os.tmpname()
  assert(fs.write(path, input))
  local ok, settings = pcall(config.read, path)
  os.remove(path)
  assert(ok or errors.is(settings), settings)
  for name, words in pairs(ok and settings or {}) do
    assert(type(name) == "string" and (type(words) == "boolean" or type(words[1]) == "string"))
  end
end
