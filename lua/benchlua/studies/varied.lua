-- The names that a study varies: a scenario's parameters, its load's rate and concurrency, or its URL.
local errors = require("benchlua.util.errors")
local load = require("benchlua.run.scenario_file")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

local FLAGS = { rate = true, concurrency = true, url = true }

---@class Varied
---@field private path string
---@field private overrides Overrides
---@field private declared Declared
local Varied = {}
Varied.__index = Varied

---A parameter comes first, since a scenario that declares `rate` knows best where it applies.
---@param name string
---@return boolean
function Varied:is_parameter(name)
  return self.declared.help[name] ~= nil
end

---@param name string
---@param written string
---@return any value as results hold it
function Varied:value(name, written)
  if not (self:is_parameter(name) or FLAGS[name]) then
    local known = text.sorted_keys(tables.merge(self.declared.help, FLAGS))
    errors.usage("cannot vary `%s`: it is no bl.param of the scenario; %s", name, text.suggest(name, known))
  elseif (self.overrides.params or {})[name] or FLAGS[name] and self.overrides[name] then
    errors.usage("`%s` is both varied and set by a flag: give one of the two", name)
  end
  local value = tonumber(written) ---@type any
  if self:is_parameter(name) then
    value =
      load.parameters(self.path, tables.merge(self.overrides, { params = { [name] = written } })).values[name]
  elseif name == "url" then
    secrets.add_url(written)
    local url, why = urls.parse(written)
    value = url and written or errors.usage("`%s` cannot be a URL: %s", written, why)
  elseif not (value and value > 0) or name == "concurrency" and value % 1 ~= 0 then
    errors.usage("%s needs a %snumber above 0, not `%s`", name, name == "rate" and "" or "whole ", written)
  end
  if secrets.redact(written) ~= written then
    errors.usage("cannot vary `%s`: its values are secrets, and results name the values of each run", name)
  end
  -- JSON has no infinity, and a table cannot name a run.
  if type(value) == "table" or value == math.huge or value == -math.huge then return written end
  return value
end

---@param params table<string, any>
---@return Overrides those of the command line, with these values
function Varied:apply(params)
  local overrides = tables.copy(self.overrides)
  overrides.params = tables.copy(overrides.params or {})
  for name, value in pairs(params) do
    if self:is_parameter(name) then
      overrides.params[name] = tostring(value)
    else
      overrides[name] = tonumber(value) or value
    end
  end
  return overrides
end

local M = {}

---@param path string the scenario's file
---@param overrides Overrides
---@return Varied
function M.new(path, overrides)
  local declared = load.parameters(path, overrides)
  return setmetatable({ path = path, overrides = overrides, declared = declared }, Varied)
end

return M
