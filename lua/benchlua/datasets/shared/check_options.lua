local schema = require("benchlua.util.schema")

--- Checks a dataset's options against several sets of fields, of which later ones win.
---@param given? table
---@param what string
---@param ... table
---@return table
return function(given, what, ...)
  local fields = {}
  for _, set in ipairs({ ... }) do
    for name, rule in pairs(set) do
      fields[name] = rule
    end
  end
  return schema.check(given, fields, what)
end
