-- Puts values into a server's command. Each stays one word, whatever it holds.
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local servers = require("benchlua.api.server")
local shell = require("benchlua.util.shell")
local text = require("benchlua.util.text")

---@class ServerCommand
---@field words string[] what is run
---@field env table<string, string>
---@field line string the same, as a user would type it

local FLAGS = { rate = true, concurrency = true, model = true }

local command = {}

---@param scenario Scenario with a `server`
---@param port? integer without it, {port} stays
---@return ServerCommand
function command.of(scenario, port)
  local declared = assert(scenario.server)
  local function value_of(name)
    local value = scenario.params[name]
    if value == nil and name == "port" then return port and tostring(port) end
    if value == nil and FLAGS[name] then value = scenario.overrides[name] end
    if value == nil then
      errors.usage(
        "the server's command has {%s}, which has no value: give -p %s=VALUE or --over %s=A,B",
        name,
        name,
        name
      )
    end
    return type(value) == "table" and json.encode(value) or tostring(value)
  end
  local words, env, settings, line = {}, {}, "", nil
  for _, name in ipairs(text.sorted_keys(declared.env)) do
    env[name] = servers.substitute(declared.env[name], value_of)
    settings = ("%s%s=%s "):format(settings, name, shell.quote(env[name]))
  end
  if type(declared.command) == "table" then
    for i, word in
      ipairs(declared.command --[[@as string[] ]])
    do
      words[i] = servers.substitute(word, value_of)
    end
  else
    line = servers.substitute(declared.command --[[@as string]], function(name, before)
      local value = value_of(name)
      return value and shell.insert(before, value)
    end)
    words = { "/bin/sh", "-c", line }
  end
  servers.note_secrets(words)
  return { words = words, env = env, line = settings .. (line or shell.join(words)) }
end

return command
