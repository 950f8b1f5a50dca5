-- The settings that Hugging Face's own tools take from the environment.
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local hub = {}

hub.PUBLIC_ENDPOINT = "https://huggingface.co"

local TRUE = { ["1"] = true, on = true, yes = true, ["true"] = true }

---@param name string
---@return string?
local function setting(name)
  local value = text.trim(os.getenv(name) or "")
  return value ~= "" and value or nil
end

---@param name string
---@return string?
local function path_setting(name)
  local path = setting(name)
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
  return ((setting("HF_ENDPOINT") or hub.PUBLIC_ENDPOINT):gsub("/+$", ""))
end

---@return boolean
function hub.offline()
  return TRUE[(setting("HF_HUB_OFFLINE") or setting("TRANSFORMERS_OFFLINE") or ""):lower()] or false
end

---The user's token, from the environment or from `hf auth login`. It is a secret from here on.
---@return string?
function hub.token()
  local token = setting("HF_TOKEN")
    or setting("HUGGING_FACE_HUB_TOKEN")
    or (fs.read(path_setting("HF_TOKEN_PATH") or paths.join(home(), "token")) or ""):match("%S+")
  if token then secrets.add(token) end
  return token
end

return hub
