-- A scenario's `server`: the command that starts the server under test, and the {NAME}s in it.
local lists = require("benchlua.util.lists")
local schema = require("benchlua.util.schema")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

---@class DeclaredServer
---@field command string|string[] a shell line, or words
---@field ready? string a path
---@field env table<string, string>
---@field timeout number

local FIELDS = {
  command = { type = "string|list", required = true },
  ready = "string",
  env = "table",
  timeout = { type = "time", default = 600, above = 0 },
}

local server = {}

---Makes the keys in a command known, such as that of --api-key KEY or HF_TOKEN=KEY.
---@param command string|string[]
function server.note_secrets(command)
  local line = type(command) == "table" and table.concat(command, " ") or command --[[@as string]]
  for name, sign, after in line:gmatch("([%w_-]+)[\"']?([=:%s])%s*()") do
    if secrets.is_secret_name(name) and (sign ~= " " or name:find("^%-")) then
      local value = line:match("^'([^']*)", after)
        or line:match('^"([^"]*)', after)
        or line:match("^[^%s'\";]*", after)
      -- A count is no key, as in --long-prefill-token-threshold 2048.
      local is_count = tonumber(value) and name:lower():find("token.")
      if not (is_count or value:find("^[$-]") or value:find("^%b{}$")) then secrets.add(value) end
    end
  end
  for url in line:gmatch("%a+://[^%s'\"]+") do
    secrets.add_url(url)
  end
end

---@param value any
---@param field string
---@return string
local function word_of(value, field)
  if type(value) ~= "string" and type(value) ~= "number" then
    schema.refuse("server", field, "`%s` holds text and numbers, not a %s", field, type(value))
  end
  return tostring(value)
end

---@param given any its fields, or just the command
---@return DeclaredServer
function server.check(given)
  local checked = schema.check(type(given) == "string" and { command = given } or given, FIELDS, "server")
  local words, env = {}, {}
  for i, word in ipairs(type(checked.command) == "table" and checked.command or { checked.command }) do
    words[i] = word_of(word, "command")
  end
  for name, value in pairs(checked.env or {}) do
    if not tostring(name):find("^[%a_][%w_]*$") then
      schema.refuse("server", "env", 'give variables by name, as in env = { CUDA_VISIBLE_DEVICES = "0" }')
    end
    env[name] = word_of(value, "env")
    if secrets.is_secret_name(name) then secrets.add(env[name]) end
  end
  if not (words[1] or ""):find("%S") then schema.refuse("server", "command", "the command is empty") end
  if checked.ready and not checked.ready:find("^/") then
    schema.refuse("server", "ready", '`ready` is a path, such as "/health"')
  end
  server.note_secrets(words)
  checked.command, checked.env = type(checked.command) == "table" and words or words[1], env
  return checked
end

---JSON, the shell's ${NAME} and a template's {{NAME}} are left alone.
---@param template string
---@param replace fun(name: string, before: string): string?
---@return string
function server.substitute(template, replace)
  return (
    template:gsub("(){([%a_][%w_-]*)}", function(at, name)
      local before = template:sub(1, at - 1)
      local doubled = before:find("{$") and template:find("^}", at + #name + 2)
      return not (doubled or before:find("%$$")) and replace(name, before) or nil
    end)
  )
end

---@param declared DeclaredServer
---@return table<string, boolean> names between braces in its command and its variables
function server.names(declared)
  local names = {}
  local command = declared.command --[[@as any]]
  local in_env = lists.values(declared.env, text.sorted_keys(declared.env))
  for _, template in ipairs(lists.append(in_env, type(command) == "table" and command or { command })) do
    server.substitute(template, function(name)
      names[name] = true
    end)
  end
  return names
end

return server
