-- AWS's keys and region, from the environment or the user's own files. No service is ever asked for them.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local secrets = require("benchlua.util.secrets")
local variable = require("benchlua.util.shell").variable

---@class AwsKeys
---@field id string
---@field secret string
---@field token? string of a temporary key

local M = {}

---@param path string
---@param sections table<string, boolean> the names under which the profile may stand
---@param into table<string, string>
local function read_profile(path, sections, into)
  local content, why = fs.read(path)
  if not content and fs.stat(path) then errors.usage("cannot read %s: %s", path, why) end
  if (content or ""):find("%z") then errors.usage("%s is not UTF-8 text: save it as that", path) end
  local inside = false
  for line in (content or ""):gsub("^\239\187\191", ""):gmatch("[^\r\n]+") do
    local section = line:match("^%s*%[%s*(.-)%s*%]")
    if section then inside = sections[section:gsub("%s+", " ")] end
    local name, value = line:match("^%s*([%w_]+)%s*[=:]%s*(%S+)")
    if inside and name then into[name:lower()] = value end
  end
end

---@param given? string
---@return table<string, string> settings
---@return string name
local function profile(given)
  local name, settings = given or variable("AWS_PROFILE") or "default", {}
  local folder = (os.getenv("HOME") or "") .. "/.aws/"
  local config_names = { ["profile " .. name] = true, default = name == "default" }
  read_profile(variable("AWS_CONFIG_FILE") or folder .. "config", config_names, settings)
  read_profile(
    variable("AWS_SHARED_CREDENTIALS_FILE") or folder .. "credentials",
    { [name] = true },
    settings
  )
  return settings, name
end

---@param name? string a profile, which then wins over the keys in the environment
---@return AwsKeys? keys
---@return string? why there are none
function M.keys(name)
  local id, secret, token =
    variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")
  if name or not (id or secret) then
    local settings
    settings, name = profile(name)
    id, secret, token = settings.aws_access_key_id, settings.aws_secret_access_key, settings.aws_session_token
  elseif not (id and secret) then
    errors.usage("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together, and only one is set")
  end
  if not (id and secret) then
    return nil,
      (
        "no AWS keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in the profile `%s`. For SSO or a role, "
        .. 'run eval "$(aws configure export-credentials --format env)" first'
      ):format(name)
  end
  secrets.add(id)
  secrets.add(secret)
  secrets.add(token)
  if (id .. secret .. (token or "")):find("[\"'\128-\255]") then
    local place = name and ("the profile `%s`"):format(name) or "the environment"
    errors.usage("an AWS key in %s has quotes or a character that is not ASCII: give the bare key", place)
  end
  return { id = id, secret = secret, token = token }
end

---@param name? string a profile
---@return string?
function M.region(name)
  return variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or profile(name).region
end

return M
