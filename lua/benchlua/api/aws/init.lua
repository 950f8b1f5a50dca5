-- bl.aws: signs requests for Bedrock and other AWS services.
local errors = require("benchlua.util.errors")
local schema = require("benchlua.util.schema")
local settings = require("benchlua.api.aws.settings")
local sigv4 = require("benchlua.api.aws.sigv4")

local FIELDS = { region = "string", service = "string", profile = "string", optional = "boolean" }
-- For a host that is not AWS's own, if nothing names a region.
local FIRST_REGION = "us-east-1"

local M = {}

---@param url string
---@return string
local function host_of(url)
  return (url:match("^%a+://([^/?#]*)"):gsub("^.*@", ""):gsub(":%d+$", ""):lower())
end

---@param url string
---@return boolean
function M.is_host(url)
  local host = host_of(url)
  return (host:find("%.amazonaws%.com$") or host:find("%.amazonaws%.com%.cn$") or host:find("%.api%.aws$"))
    ~= nil
end

---@param options? { region: string?, profile: string? }
---@return string
function M.region(options)
  local region = options and options.region or settings.region(options and options.profile)
  if not region then errors.usage("no AWS region: set AWS_REGION or target.options.region, or give --url") end
  if not tostring(region):find("^%l[%l%d-]*$") then
    errors.usage("`%s` is no AWS region, such as us-east-1", region)
  end
  return region --[[@as string]]
end

---@param given? bl.AwsOptions
---@return fun(http: table)? sign for a target; nil if it is `optional` and there are no keys
function M.signer(given)
  local options = schema.check(given, FIELDS, "bl.aws.signer")
  local keys, why = settings.keys(options.profile)
  if not keys then
    return not (options.optional and not options.profile) and errors.usage("%s", why) or nil
  end
  local usual_region = settings.region(options.profile) or FIRST_REGION
  return function(http)
    local host = M.is_host(http.url) and host_of(http.url) or ""
    local region = options.region or host:match("%.(%l%l+%-[%l-]+%-%d+)%.") or usual_region
    local service = options.service or host:match("%f[%l]bedrock%-mantle%f[.]") or "bedrock"
    sigv4(http, keys, region, service, os.time())
  end
end

return M
