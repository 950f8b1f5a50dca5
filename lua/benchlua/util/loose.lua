-- Column names as people type them: "Context Tokens", "context_tokens" and "ContextTokens" are one name.
local M = {}

-- Every row repeats the same few names. The bound is for files whose keys are data.
local MAX_REMEMBERED = 4096
local remembered, remembered_count = {}, 0

---@param name string
---@return string
function M.name(name)
  local key = remembered[name]
  if key then return key end
  key = name:lower():gsub("\194\160", ""):gsub("[%s%p]", "")
  if remembered_count < MAX_REMEMBERED then
    remembered[name], remembered_count = key, remembered_count + 1
  end
  return key
end

--- A row's fields under their loose names. Of two that collide, the one that sorts last wins: lower case.
---@param row table
---@return table<string, any>
function M.fields(row)
  local fields, spelling = {}, {}
  for name, value in pairs(row) do
    if type(name) == "string" then
      local key = M.name(name)
      if not spelling[key] or name > spelling[key] then
        fields[key], spelling[key] = value, name
      end
    end
  end
  return fields
end

return M
