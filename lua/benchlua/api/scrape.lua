-- A scenario's `scrape` field: which Prometheus endpoints to read during a run.
local schema = require("benchlua.util.schema")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

local FIELDS = {
  endpoints = { type = "table", default = {} },
  every = { type = "time", default = 1, min = 0.05 },
  metrics = { type = "list", default = {} },
  targets = { type = "boolean", default = true },
}

---@class ScrapeSettings
---@field endpoints table<string, { url: string, headers: table<string, string>? }> by name
---@field every number seconds
---@field metrics string[] Prometheus names to record beside the known figures
---@field targets boolean whether to try each target's own endpoint

local scrape = {}

---Adds an endpoint. Without a scheme it is HTTP, without a path /metrics, and without a name its host.
---@param settings ScrapeSettings
---@param name string?
---@param url string
---@param headers? table<string, string>
---@return string? why not
function scrape.add(settings, name, url, headers)
  secrets.add_url(url)
  local parsed = not url:find("^%d+$") and urls.parse(url)
  if not parsed then
    return ("%s is no HTTP address; write one like http://localhost:9400/metrics"):format(url)
  end
  for header, value in pairs(headers or {}) do
    if type(header) ~= "string" or type(value) ~= "string" or (header .. value):find("%c") then
      return "`headers` must map names to one line of text each"
    end
    secrets.add_headers({ [header] = value })
  end
  local whole, host = url:find("://") and url or "http://" .. url, parsed.origin:match("://(.*)")
  if #parsed.path <= 1 and not parsed.query then
    whole, parsed.path = whole:gsub("/$", "") .. "/metrics", "/metrics"
  end
  name = name or (settings.endpoints[host] and host .. parsed.path or host)
  settings.endpoints[name] = { url = whole:gsub("^%a+", string.lower), headers = headers }
end

---@param value any nil or true for the defaults, false, one URL, or a table of fields
---@return ScrapeSettings|false
function scrape.check(value)
  if value == false then return false end
  if type(value) == "string" then value = { value } end
  if type(value) == "table" and value[1] and #text.sorted_keys(value) == #value then
    value = { endpoints = value }
  end
  local settings = schema.check(value ~= true and value or nil, FIELDS, "scrape")
  local given = settings.endpoints
  settings.endpoints = {}
  for _, name in ipairs(text.sorted_keys(given)) do
    local fields = type(given[name]) == "string" and { url = given[name] } or given[name]
    fields = schema.check(
      fields,
      { url = { type = "string", required = true }, headers = "table" },
      "scrape.endpoints"
    )
    local why = scrape.add(settings, type(name) == "string" and name or nil, fields.url, fields.headers)
    if why then schema.refuse("scrape.endpoints", name, "%s", why) end
  end
  for _, name in ipairs(settings.metrics) do
    if type(name) ~= "string" or not name:find("^[%a_:][%w_:]*$") then
      schema.refuse(
        "scrape",
        "metrics",
        "`metrics` lists Prometheus names without labels, such as tgi_queue_size"
      )
    end
  end
  return settings
end

return scrape
