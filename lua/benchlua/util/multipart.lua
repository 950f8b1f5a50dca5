-- multipart/form-data bodies.
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local multipart = {}

---@param name any
---@return string
local function quoted(name)
  return '"' .. tostring(name):gsub('["\r\n]', { ['"'] = "%22", ["\r"] = "%0D", ["\n"] = "%0A" }) .. '"'
end

---@param name string
---@param value any a file is { data, filename, type }
---@return string
local function part(name, value)
  local head = "Content-Disposition: form-data; name=" .. quoted(name)
  if type(value) == "table" and value.data then
    local media_type = (value.type or "application/octet-stream"):gsub("%c", "")
    head = ("%s; filename=%s\r\nContent-Type: %s"):format(head, quoted(value.filename or name), media_type)
    value = value.data
  end
  return head .. "\r\n\r\n" .. (type(value) == "string" and value or json.encode(value))
end

---@param form table<string, any>
---@return string body
---@return string content_type
function multipart.encode(form)
  local parts, boundary = {}, "benchlua-8d3f1c7a52e94b06"
  for i, name in ipairs(text.sorted_keys(form)) do
    parts[i] = part(name, form[name])
    while parts[i]:find(boundary, 1, true) do
      boundary = boundary .. "0"
    end
  end
  local body = ("--%s\r\n%s\r\n--%s--\r\n"):format(
    boundary,
    table.concat(parts, "\r\n--" .. boundary .. "\r\n"),
    boundary
  )
  return body, "multipart/form-data; boundary=" .. boundary
end

return multipart
