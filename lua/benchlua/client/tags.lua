-- The tags of a record: the automatic ones, and the user's own as short text without secrets.
local errors = require("benchlua.util.errors")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local MAX_BYTES, MAX_TAGS = 200, 32

local tags = {}

---Broken UTF-8 is spelled out here, so that a summary rebuilt from the file has the same tags.
---@param value any
---@return string
function tags.clean(value)
  value = secrets.redact(tostring(value))
  return text.clip(value:find("[^ -~]") and text.printable(value) or value, MAX_BYTES)
end

---@param automatic table<string, string>
---@param own? table
---@return table<string, string>
function tags.merge(automatic, own)
  if not own then return automatic end
  local merged, count = tables.copy(automatic), 0
  for name, value in pairs(own) do
    count = count + 1
    if type(name) ~= "string" or type(value) == "table" or count > MAX_TAGS then
      errors.misuse('`tags` maps up to %d names to text or numbers, as in { kind = "long" }', MAX_TAGS)
    end
    merged[tags.clean(name)] = automatic[name] or tags.clean(value)
  end
  return merged
end

return tags
