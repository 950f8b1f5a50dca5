-- A request's method, URL and headers, which most requests share with the one before.
local errors = require("benchlua.util.errors")
local headers = require("benchlua.util.headers")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

---@class Head
---@field method string
---@field url string
---@field headers table<string, string>
---@field wire WireHead
---@field additions? table<string, boolean> see `is_addition`

local M = {}

local NO_HEADERS = {}

---@param method string
---@param url string
---@param map table<string, string>
---@return WireHead
function M.new(method, url, map)
  if not method:find("^%u+$") or url:find("[%c ]") then
    errors.usage("`%s %s` cannot be sent: a method is in capitals, and a URL has no spaces", method, url)
  end
  local parts, why = urls.parse(url)
  if not parts then return errors.usage("`%s` cannot be a URL: %s", url, why) end
  local path = (parts.path == "" and "/" or parts.path) .. (parts.query and "?" .. parts.query or "")
  path = text.escape_url(path, "[\128-\255]")
  local lines = headers.format(headers.merge({ Host = urls.host_header(parts), Accept = "*/*" }, map))
  return { method = method, url = url, path = path, headers = lines }
end

---Most requests repeat the last one's head. The user may change any table of headers in between.
---@param target Target
---@param given table what the backend returned
---@param own? table the request's headers
---@param content_type? string
---@return Head
local function head_for(target, given, own, content_type)
  local last, method, path = target.last_head, given.method or "POST", target.path or given.path
  local same_place = last and last.method == method and last.path == path and last.type == content_type
  if
    last
    and same_place
    and tables.same(last.of_backend, given.headers)
    and tables.same(last.of_target, target.headers)
    and tables.same(last.of_request, own)
  then
    return last
  end
  local head = { method = method, path = path, type = content_type, additions = {} }
  head.url = last and same_place and last.url or urls.join(target.base, path)
  head.headers = target:all_headers({ ["Content-Type"] = content_type }, given.headers, target.headers, own)
  head.wire = M.new(method, head.url, head.headers)
  head.of_backend = given.headers and tables.copy(given.headers)
  head.of_target, head.of_request = target.headers and tables.copy(target.headers), own and tables.copy(own)
  target.last_head = head
  return head
end

---Whether a request's header of this name can be added to a head as one more line.
---@param head table
---@param name any
---@return boolean
local function is_addition(head, name)
  if head.additions[name] == nil then
    local lower, added = tostring(name):lower(), not secrets.is_secret_name(name)
    added = added and lower ~= "host" and lower ~= "accept"
    for present in pairs(head.headers) do
      added = added and present:lower() ~= lower
    end
    head.additions[name] = added
  end
  return head.additions[name]
end

---A lone header that differs in each request, such as its id, does not cost a whole new head.
---@param target Target
---@param given table what the backend returned
---@param own? table the request's headers
---@param content_type? string
---@return Head
function M.for_request(target, given, own, content_type)
  local extra = own or NO_HEADERS
  local name, value = next(extra)
  local last = target.last_head
  if not name or type(value) ~= "string" or next(extra, name) or last and last.additions[name] == false then
    return head_for(target, given, own, content_type)
  end
  local shared = head_for(target, given, nil, content_type)
  if not is_addition(shared, name) then
    local head = head_for(target, given, own, content_type)
    head.additions[name] = false
    return head
  end
  local all = tables.copy(shared.headers)
  all[name] = value
  return {
    method = shared.method,
    url = shared.url,
    headers = all,
    wire = {
      method = shared.method,
      url = shared.url,
      path = shared.wire.path,
      headers = shared.wire.headers .. headers.format(extra),
    },
  }
end

return M
