-- Remembers how a built-in session or arrival pattern was made, so that unlike workloads can be told apart.
local origins = {}

---@type table<function, { name: string, options: table }>
local known = setmetatable({}, { __mode = "k" })

---@generic F: function
---@param name string
---@param options table
---@param made F
---@return F made
function origins.note(name, options, made)
  known[made] = { name = name, options = options }
  return made
end

---@param made any
---@return { name: string, options: table }?
function origins.of(made)
  return known[made]
end

return origins
