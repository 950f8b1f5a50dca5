-- Files that the build embeds.
local embedded = require("benchlua.embedded")

local assets = {}

---@type fun(name: string): string?
assets.read = embedded.read

---The modules directly under a prefix such as "benchlua.backends", by their last name, sorted.
---@param prefix string
---@return string[]
function assets.modules(prefix)
  local start, found = "module:" .. prefix:gsub("%.$", "") .. ".", {}
  for _, name in ipairs(embedded.names()) do
    if name:sub(1, #start) == start and not name:find(".", #start + 1, true) then
      found[#found + 1] = name:sub(#start + 1)
    end
  end
  return found
end

return assets
