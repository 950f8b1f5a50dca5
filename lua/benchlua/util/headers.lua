-- HTTP headers as tables and as lines.
local errors = require("benchlua.util.errors")
local text = require("benchlua.util.text")

local headers = {}

---Later maps win, whatever the case of a name; `false` removes a header.
---@param ... table<string, string|number|false>?
---@return table<string, string>
function headers.merge(...)
  local merged, spellings = {}, {}
  for i = 1, select("#", ...) do
    for name, value in pairs(select(i, ...) or {}) do
      local lower = tostring(name):lower()
      merged[spellings[lower] or name] = nil
      merged[name], spellings[lower] = value or nil, name
    end
  end
  return merged
end

---@param map table<string, string|number>
---@return string lines as HTTP has them, without Content-Length: the body decides that
function headers.format(map)
  local lines = {}
  for i, name in ipairs(text.sorted_keys(map)) do
    local value = map[name]
    if type(name) ~= "string" or not name:find("^[%w!#$%%&'*+.^_`|~-]+$") then
      errors.misuse('`%s` cannot be a header name: write headers as { ["X-Name"] = "value" }', name)
    elseif type(value) ~= "string" and type(value) ~= "number" then
      errors.misuse("header `%s` must be text, not a %s", name, type(value))
    elseif tostring(value):find("[%z\r\n]") then
      errors.misuse("header `%s` holds a line break or a NUL: remove it from the value", name)
    end
    lines[i] = name:lower() == "content-length" and "" or name .. ": " .. value .. "\r\n"
  end
  return table.concat(lines)
end

---@param head string a response's header lines
---@return table<string, string> map by lower-case name; repeats are joined with commas
function headers.parse(head)
  local map = {}
  for name, value in head:gmatch("\n([^:%s]+):([^\r\n]*)") do
    local lower, trimmed = name:lower(), text.trim(value)
    map[lower] = map[lower] and map[lower] .. ", " .. trimmed or trimmed
  end
  return map
end

return headers
