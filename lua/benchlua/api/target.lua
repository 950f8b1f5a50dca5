-- A scenario's `target`: which server, and how to talk to it.
local requests = require("benchlua.api.request")
local schema = require("benchlua.util.schema")
local secrets = require("benchlua.util.secrets")

local MIB = 2 ^ 20

---@alias benchlua.Target bl.Target

local FIELDS = {
  url = "string|list",
  session_header = "string",
  affinity = "boolean",
  backend = { type = "string|table", default = "openai-chat" },
  model = "string",
  tokenizer = "string|boolean",
  api_key = "string",
  headers = "table",
  extra = "table",
  options = "table",
  path = "string",
  stream = "boolean",
  timeout = { type = "time", default = 600, above = 0 },
  idle_timeout = { type = "time", above = 0 },
  http2 = "boolean",
  spread = "boolean",
  insecure = "boolean",
  cacert = "string",
  cert = "string",
  key = "string",
  proxy = "string|boolean",
  unix_socket = "string",
  max_frame_bytes = { type = "integer", default = 32 * MIB, min = 1024, max = 512 * MIB },
  max_reply_bytes = { type = "integer", default = 256 * MIB, min = 1024 },
  sign = "callable",
  prices = "table",
}
local PRICE = { type = "number", min = 0, max = 1e9 }

local target = {}

---Makes its credentials known, so that no output holds them.
---@param fields benchlua.Target
function target.note_secrets(fields)
  secrets.add(fields.api_key)
  local urls = type(fields.url) == "table" and fields.url or { fields.url }
  for _, url in pairs({
    fields.proxy,
    unpack(urls --[[@as table]]),
  }) do
    if type(url) == "string" then secrets.add_url(url) end
  end
  if type(fields.headers) == "table" then secrets.add_headers(fields.headers) end
  -- Not every `key` or `token` in a body is a secret: prompt_cache_key and eos_token are none.
  for name, value in pairs(type(fields.extra) == "table" and fields.extra or {}) do
    local plain = tostring(name):lower():gsub("[^%a]", "")
    local harmless = plain:find("cachekey$") or plain:find("token$") and not plain:find("^a[cpu]")
    if secrets.is_secret_name(name) and not harmless then secrets.add(value) end
  end
end

---@param fields any
---@param what string
---@return benchlua.Target
function target.check(fields, what)
  if type(fields) == "string" then fields = { url = fields } end
  if type(fields) == "table" then target.note_secrets(fields) end
  local checked = schema.check(fields, FIELDS, what)
  if type(checked.url) == "table" then
    for i = 1, math.max(1, #checked.url) do
      if type(checked.url[i]) ~= "string" then
        schema.refuse(what, "url", "`url` is a URL, or a list of URLs")
      end
    end
    checked.url = table.concat(checked.url --[[@as table]], ",") -- as --url gives it
  end
  if checked.prices then
    checked.prices =
      schema.check(checked.prices, { input = PRICE, cached = PRICE, output = PRICE }, what .. ".prices")
  end
  local problem = requests.unwritable(checked.extra)
  if problem then schema.refuse(what, "extra", "extra%s", problem) end
  return checked
end

return target
