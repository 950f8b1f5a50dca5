-- The keys that this process knows, so that no output holds one.
local secrets = {}

secrets.MASK = "[redacted]"

-- Masking anything shorter would garble ordinary text, and hide nothing worth hiding.
local MIN_LENGTH = 4
-- Tokens and signatures may change with every request; the oldest of those have expired.
local MAX_PASSING = 256

---@type table<string, boolean>
local known = {}
---@type string[]
local passing = {}

---@param value? string
---@param short_lived? boolean
function secrets.add(value, short_lived)
  if type(value) ~= "string" or #value < MIN_LENGTH or known[value] then return end
  known[value] = true
  if short_lived then
    passing[#passing + 1] = value
    if #passing > MAX_PASSING then known[table.remove(passing, 1)] = nil end
  end
end

---Whether a header, field, variable or parameter of this name holds a credential.
---@param name any
---@return boolean
function secrets.is_secret_name(name)
  local words = "-" .. tostring(name):gsub("(%l)(%u)", "%1-%2"):lower():gsub("[^%w]+", "-") .. "-"
  return (
    words:find("key%-")
    or words:find("token%-")
    or words:find("%-auth")
    or words:find("secret")
    or words:find("passw")
    or words:find("credential")
    or words:find("cookie")
    or words:find("signature")
    or words:find("%-sig%-")
  ) ~= nil
end

---@param name string
---@param value string
---@param short_lived? boolean
function secrets.add_header(name, value, short_lived)
  if secrets.is_secret_name(name) then secrets.add(value:match("^%a+ +(%S+)$") or value, short_lived) end
end

---@param url string
function secrets.add_url(url)
  local user = url:gsub("^%a[%w+.-]*://", ""):match("^([^/?#]*)@")
  local values = { user and (user:match(":(.*)") or user) }
  for name, value in url:gmatch("[?&]([^=&#]+)=([^&#]*)") do
    values[#values + 1] = secrets.is_secret_name(name) and value or nil
  end
  for _, value in ipairs(values) do
    secrets.add(value)
    secrets.add((value:gsub("%%(%x%x)", function(code)
      return string.char(tonumber(code, 16))
    end)))
  end
end

---@param value string
---@return string
function secrets.redact(value)
  local found = {}
  for secret in pairs(known) do
    for _, spelling in ipairs({ secret, (secret:gsub('[/"\\]', "\\%0")) }) do -- also as JSON has it
      found[#found + 1] = value:find(spelling, 1, true) and spelling or nil
    end
  end
  table.sort(found, function(a, b)
    return #a > #b
  end)
  for _, secret in ipairs(found) do
    value = value:gsub(secret:gsub("%p", "%%%0"), secrets.MASK)
  end
  return (value:gsub("(://)[^/@%s\"']+@", "%1" .. secrets.MASK .. "@"))
end

return secrets
