-- The Hugging Face hub's settings, read from the environment as huggingface_hub reads them.
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")
local variable = require("benchlua.util.shell").variable

local hub = {}

local PUBLIC_ENDPOINT = "https://huggingface.co"
local PUBLIC_ROWS_API = "https://datasets-server.huggingface.co"

---@param name string
---@return string?
local function path_setting(name)
  local path = variable(name)
  path = path and path:gsub("^~$", "~/"):gsub("%${([%w_]+)}", os.getenv):gsub("%$([%w_]+)", os.getenv)
  return path and path:sub(1, 2) == "~/" and paths.resolve(path) or path
end

---@return string
local function home()
  return path_setting("HF_HOME") or paths.join(paths.dirname(paths.cache()), "huggingface")
end

---@return string
function hub.cache_folder()
  return path_setting("HF_HUB_CACHE") or path_setting("HUGGINGFACE_HUB_CACHE") or paths.join(home(), "hub")
end

---@return string url without a closing slash
function hub.endpoint()
  return ((variable("HF_ENDPOINT") or PUBLIC_ENDPOINT):gsub("/+$", ""))
end

---@return string url of the dataset viewer's API, without a closing slash
function hub.rows_api()
  return ((variable("HF_DATASETS_SERVER") or PUBLIC_ROWS_API):gsub("/+$", ""))
end

---Whether a URL asks the hub for a repository's file or for rows. Only those get the user's token.
---@param url string
---@return boolean
function hub.serves(url)
  local endpoint, api = hub.endpoint() .. "/", hub.rows_api() .. "/"
  return url:sub(1, #endpoint) == endpoint and url:find("/resolve/", #endpoint, true) ~= nil
    or url:sub(1, #api) == api and url:find("^%a+%?dataset=", #api + 1) ~= nil
end

---@return boolean
function hub.offline()
  return text.boolean(variable("HF_HUB_OFFLINE") or variable("TRANSFORMERS_OFFLINE")) or false
end

---The user's token, from the environment or from `hf auth login`. It is a secret from here on.
---@return string?
function hub.token()
  if text.boolean(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN")) then return nil end
  local token = variable("HF_TOKEN")
    or variable("HUGGING_FACE_HUB_TOKEN")
    or (fs.read_text(path_setting("HF_TOKEN_PATH") or paths.join(home(), "token")) or ""):match("%S+")
  secrets.add(token)
  return token
end

---@param status integer
---@return string? hint
function hub.hint(status)
  local hidden = status == 401 or status == 403 or status == 404
  return hidden and "check the name, and set HF_TOKEN if it is gated or private" or nil
end

return hub
