-- Remembers how a dataset, session or arrival pattern was made. Each is a plain function, which can hold nothing.
local origins = {}

---@class Origin
---@field name? string
---@field options? table plain data, kept in run.json, so that unlike workloads can be told apart
---@field item? benchlua.Dataset a dataset's own function
---@field recording? fun(): Recording of a dataset of recorded sessions
---@field size? fun(ctx: benchlua.Context): integer? how many requests to send when the load gives no end

---@type table<function, Origin>
local known = setmetatable({}, { __mode = "k" })

---@generic F: function
---@param origin Origin
---@param made F
---@return F made
function origins.note(origin, made)
  known[made] = origin
  return made
end

---@param made any
---@return Origin?
function origins.of(made)
  return known[made]
end

return origins
