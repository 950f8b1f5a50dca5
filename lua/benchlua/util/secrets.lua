-- The keys that this process knows, so that no output holds one.
local text = require("benchlua.util.text")

local secrets = {}

secrets.MASK = "[redacted]"

-- Masking anything shorter would garble ordinary text, and hide nothing worth hiding.
local MIN_LENGTH = 4
-- From this length on, a key is no part of anything else.
local DISTINCT_LENGTH = 12
-- Tokens and signatures may change with every request; the oldest of those have expired.
local MAX_PASSING = 256

-- One sign as JSON, a URL or HTML may spell it: + or \u002B or %2B or &#x2B;
local ESCAPED_SIGN = "[%p ][#;/ux%x]-"
-- Lua's matcher goes one level deeper for each.
local MAX_ESCAPED_SIGNS = 64

---Each secret, and its runs of letters and digits, which no escaping changes.
---@type table<string, string[]>
local known = {}
---@type string[]
local passing = {}

---@param value? string
---@param short_lived? boolean
function secrets.add(value, short_lived)
  if type(value) ~= "string" or #value < MIN_LENGTH or known[value] then return end
  known[value] = text.split(value, "%w+")
  if short_lived then
    passing[#passing + 1] = value
    if #passing > MAX_PASSING then known[table.remove(passing, 1)] = nil end
  end
end

---Whether a header, field, variable or parameter of this name holds a credential. The list is in C, where the
---mock's request log uses it too.
---@type fun(name: any): boolean
secrets.is_secret_name = require("benchlua.embedded").is_secret_name

---@param headers? table<string, any>
---@param short_lived? boolean
function secrets.add_headers(headers, short_lived)
  for name, value in pairs(headers or {}) do
    value = secrets.is_secret_name(name) and tostring(value)
    if value then secrets.add(value:match("^%a+ +(%S+)$") or value, short_lived) end
  end
end

---@param url string
function secrets.add_url(url)
  local first, others = url:match("^(.-),%s*(%a+://.*)$") -- replicas
  if first then secrets.add_url(others) end
  url = first or url
  local user = url:gsub("^%a[%w+.-]*://", ""):match("^([^/?#]*)@")
  -- A slash in a password ends the host early: such a URL is refused, and shown in the refusal.
  local unescaped = not user and url:match("^%a[%w+.-]*://[^/:@]*:(%d*[^%d/?#].*)@")
  local values = { user and (user:match(":(.*)") or user) or unescaped or nil }
  for name, value in url:gmatch("[?&]([^=&#]+)=([^&#]*)") do
    values[#values + 1] = secrets.is_secret_name(name) and value or nil
  end
  for _, value in ipairs(values) do
    secrets.add(value)
    secrets.add(text.unescape_url(value))
  end
end

---@param secret string
---@return string? pattern that finds it however its signs are escaped
local function loose_pattern(secret)
  local core = secret:match("%w.*%w") or ""
  local pattern, signs = core:gsub("%W", function()
    return ESCAPED_SIGN
  end)
  return #core >= DISTINCT_LENGTH and signs <= MAX_ESCAPED_SIGNS and pattern or nil
end

---A key such as "test" or "1234" must not eat into other words, or into the numbers of a result.
---@param value string
---@param secret string
---@return string
local function mask(value, secret)
  local pattern = secret:gsub("%p", "%%%0")
  if #secret >= DISTINCT_LENGTH then
    local loose = loose_pattern(secret)
    value = value:gsub(pattern, secrets.MASK)
    return loose and value:gsub(loose, secrets.MASK) or value
  end
  return (
    value:gsub("()" .. pattern .. "()", function(from, to)
      local before, after = value:sub(math.max(1, from - 2), from - 1), value:sub(to, to)
      local within_word = before:find("%w_?$") or after:find("[%w_]")
      local within_figures = tonumber(secret)
        and (before:find("[.,[-]%s?$") or before:find('":$') or before == ": ")
      return not (within_word or within_figures) and secrets.MASK or nil
    end)
  )
end

---@param a string
---@param b string
---@return boolean
local function longer(a, b)
  return #a > #b
end

---@param value string
---@param parts string[]
---@return boolean
local function holds_all(value, parts)
  for i = #parts, 1, -1 do
    if not value:find(parts[i], 1, true) then return false end
  end
  return true
end

---@param value string
---@return string
function secrets.redact(value)
  local found = {}
  for secret, parts in pairs(known) do
    if holds_all(value, parts) then
      found[#found + 1] = secret
      found[#found + 1] = secret:find('[/"\\]') and secret:gsub('[/"\\]', "\\%0") or nil
    end
  end
  if found[2] then table.sort(found, longer) end
  for _, secret in ipairs(found) do
    value = mask(value, secret)
  end
  if not value:find("@", 1, true) then return value end
  return (value:gsub("(://)[^/@%s\"']+@", "%1" .. secrets.MASK .. "@"))
end

return secrets
