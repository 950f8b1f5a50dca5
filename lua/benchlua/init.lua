-- The public API: `local bl = require("benchlua")`. Each part loads on first use.
local assets = require("benchlua.native.assets")
local errors = require("benchlua.util.errors")
local text = require("benchlua.util.text")

---Each name's module, and the member of it if it is not the whole.
local PARTS = {
  scenario = { "api.scenario", "define" },
  param = { "api.params", "declare" },
  backend = { "api.backend", "define" },
  dataset = { "api.dataset", "define" },
  rows = { "api.rows" },
  media = { "api.media" },
  conversation = { "api.conversation" },
  replay = { "api.replay" },
  read = { "api.read" },
  json = { "util.json" },
  warn = { "util.log", "warn" },
  version = { "native.system", "version" },
  base64 = { "native.hash", "base64" },
  base64_decode = { "native.hash", "base64_decode" },
  aws = { "api.aws" },
  hex = { "native.hash", "hex" },
  sha256 = { "native.hash", "sha256" },
  hmac_sha256 = { "native.hash", "hmac_sha256" },
}

---@param folder string
---@return table
local function modules_of(folder)
  return setmetatable({}, {
    __index = function(_, name)
      local module = ("benchlua.%s.%s"):format(folder, name)
      if not package.preload[module] then
        local known = assets.modules("benchlua." .. folder)
        errors.misuse("there is no bl.%s.%s; %s", folder, name, text.suggest(tostring(name), known))
      end
      return require(module)
    end,
  })
end

local FOLDERS =
  { datasets = modules_of("datasets"), arrivals = modules_of("arrivals"), checks = modules_of("checks") }

return setmetatable(FOLDERS, {
  __index = function(api, name)
    local part = PARTS[name]
    if not part then
      local known = { "arrivals", "checks", "datasets", unpack(text.sorted_keys(PARTS)) }
      errors.misuse("there is no bl.%s; %s", name, text.suggest(tostring(name), known))
    end
    local module = require("benchlua." .. part[1])
    api[name] = part[2] and module[part[2]] or module
    return api[name]
  end,
})
