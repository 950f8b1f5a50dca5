-- Loads a scenario, and applies the command line to it.
local backends = require("benchlua.api.backend")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local headers = require("benchlua.util.headers")
local loads = require("benchlua.api.load")
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")
local params = require("benchlua.api.params")
local paths = require("benchlua.util.paths")
local scenarios = require("benchlua.api.scenario")
local scrape = require("benchlua.api.scrape")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")
local targets = require("benchlua.api.target")
local text = require("benchlua.util.text")

---@class Overrides
---@field params? table<string, any>
---@field url? string
---@field backend? string
---@field model? string
---@field tokenizer? string
---@field api_key? string
---@field insecure? boolean
---@field headers? table<string, string>
---@field rate? number
---@field concurrency? integer
---@field requests? integer
---@field duration? number
---@field length? number multiplies the requests and duration of each measured stage
---@field stop_if_hopeless? boolean end the load once the server is clearly overloaded
---@field scrape? string[]|false
---@field slo? table<string, string> limits that are added to each workload's
---@field gpus? number
---@field server? { command: string }
---@field thresholds? string[] are added to the scenario's

local M = {}

local TARGET_FLAGS = { "url", "backend", "model", "tokenizer", "api_key" }
local LOAD_FLAGS = { "rate", "concurrency", "requests", "duration" }
local STANDARD_PATH, getenv = package.path, os.getenv

---A key that a scenario reads from the environment is a secret from then on.
---@param name string
---@return string?
local function getenv_noting_secrets(name)
  local value = getenv(name)
  if value and secrets.is_secret_name(name) then secrets.add(value) end
  return value
end

---@param map table<string, table>
---@param flag string
---@param what string
---@return table
local function only_one(map, flag, what)
  local names = text.sorted_keys(map)
  if #names > 1 then
    local message = "--%s is ambiguous: the scenario has the %s %s. Declare a bl.param, and set it with -p"
    errors.usage(message, flag:gsub("_", "-"), what, table.concat(names, ", "))
  end
  return map[names[1]]
end

---@param scenario Scenario
---@param overrides Overrides
local function override_targets(scenario, overrides)
  targets.note_secrets(overrides --[[@as benchlua.Target]])
  for _, flag in ipairs(TARGET_FLAGS) do
    if overrides[flag] then only_one(scenario.targets, flag, "targets")[flag] = overrides[flag] end
  end
  for _, target in pairs(scenario.targets) do
    target.insecure = overrides.insecure or target.insecure
    if overrides.headers then
      -- In place, since `setup` may hold this table.
      local merged = headers.merge(target.headers, overrides.headers)
      target.headers = target.headers or {}
      for name in pairs(target.headers) do
        target.headers[name] = nil
      end
      for name, value in pairs(merged) do
        target.headers[name] = value
      end
    end
  end
end

---@param load bl.Load
---@param flag string
local function refuse_if_staged(load, flag)
  for _, stage in ipairs(load.stages or {}) do
    if stage[flag] or flag == "requests" or flag == "duration" then
      errors.usage("--%s is ambiguous: the scenario has stages. Declare a bl.param, and set it with -p", flag)
    end
  end
end

---@param scenario Scenario
---@param overrides Overrides
local function override_load(scenario, overrides)
  for _, flag in ipairs(LOAD_FLAGS) do
    if overrides[flag] then
      -- One duration for all workloads means one thing only.
      local all = flag == "duration" and scenario.workloads
      for _, workload in pairs(all or { only_one(scenario.workloads, flag, "workloads") }) do
        local load = workload.load
        refuse_if_staged(load, flag)
        load[flag] = overrides[flag]
        if flag == "requests" or flag == "duration" then
          load.requests, load.duration = overrides.requests, overrides.duration
        end
      end
    end
  end
end

---@param stages Stage[]
---@param length number
local function lengthen(stages, length)
  for _, stage in ipairs(stages) do
    if stage.phase == "measure" then
      stage.requests = stage.requests and math.ceil(stage.requests * length)
      stage.duration = stage.duration and stage.duration * length
    end
  end
end

---@param scenario Scenario
---@param urls? string[]|false
local function override_scrape(scenario, urls)
  if urls == false then scenario.scrape = false end
  for _, given in ipairs(type(urls) == "table" and urls or {}) do
    scenario.scrape = scenario.scrape or scrape.check(true)
    local name, url = given:match("^([%w_-]+)=(.*)$")
    local why = scrape.add(scenario.scrape --[[@as ScrapeSettings]], name, url or given)
    if why then errors.usage("--scrape: %s", why) end
  end
end

---Runs a scenario's code. Each {NAME} in its server's command is a parameter, whether it is declared or not.
---@param chunk function
---@param overrides Overrides
---@return any scenario
---@return Declared
local function declare(chunk, overrides)
  return params.with(overrides.params or {}, chunk, function(scenario)
    if not scenarios.is(scenario) then return {} end
    local servers = (overrides.server or scenario.server) and require("benchlua.api.server")
    if overrides.server then
      scenario.server = servers.check(tables.merge(scenario.server or {}, overrides.server))
    end
    local names = servers and servers.names(scenario.server) or {}
    names.rate, names.concurrency = nil, nil
    return names
  end)
end

---@param chunk function
---@param name string
---@param source string
---@param overrides Overrides
---@return Scenario
local function evaluate(chunk, name, source, overrides)
  local scenario, declared = declare(chunk, overrides)
  if not scenarios.is(scenario) then errors.usage("%s must end with `return bl.scenario({ ... })`", name) end
  scenario.name = scenario.name or paths.basename(name):gsub("%.lua$", "")
  scenario.source, scenario.overrides, scenario.gpus = source, overrides, overrides.gpus or scenario.gpus
  scenario.params, scenario.param_help = declared.values, declared.help
  override_targets(scenario, overrides)
  for _, target in pairs(scenario.targets) do
    target.backend = backends.find(target.backend) -- now, so that thresholds and flags can name its quantities
  end
  override_load(scenario, overrides)
  override_scrape(scenario, overrides.scrape)
  scenarios.add_limits(scenario, overrides.slo, overrides.thresholds)
  local spare ---@type Scenario?
  for _, workload in pairs(scenario.workloads) do
    local what = scenario.names_workloads and ("workloads.%s.load"):format(workload.name) or "load"
    local function refuse(message)
      errors.usage("%s: %s: %s", name, what, message)
    end
    workload.stages = loads.stages(workload.load, refuse, function()
      spare = spare or declare(chunk, overrides)
      return loads.needs_rate(spare.workloads[workload.name].load.arrivals)
    end)
    for _, stage in
      ipairs((origins.of(workload.load.arrivals) or {}).name == "trace" and workload.stages or {})
    do
      if stage.rate and stage.rate ~= 0 then
        refuse(
          "a trace has its own times, so a rate does nothing: give bl.arrivals.trace a `speed`, from a bl.param"
        )
      end
    end
    lengthen(workload.stages, overrides.length or 1)
  end
  return scenario
end

---@param source string
---@param name string
---@return function
local function compile(source, name)
  local chunk, why = load(source, "@" .. name, "t")
  os.getenv = getenv_noting_secrets -- luacheck: ignore 122
  -- The text of a string that is not closed may be a key.
  return chunk or errors.usage("%s", (tostring(why):gsub("(unfinished [%a ]*string) near .*", "%1")))
end

---@param source string Lua
---@param name string names it in errors and in results
---@param overrides? Overrides
---@return Scenario
function M.source(source, name, overrides)
  return evaluate(compile(source, name), name, source, overrides or {})
end

---The user's modules that a scenario has required. They are loaded afresh with it.
---@type table<string, boolean>?
local modules_before

local function forget_user_modules()
  local known = modules_before or {}
  for name in pairs(package.loaded) do
    if not modules_before then
      known[name] = true
    elseif not (known[name] or package.preload[name]) then
      package.loaded[name] = nil
    end
  end
  modules_before = known
end

---@type table<string, string>
local generated = {}

---Lets source that a command has written stand in for a file, in every function that takes a path.
---@param name string without a slash, so that the scenario's paths start at the current folder
---@param source string
---@return string path
function M.provide(name, source)
  generated[name] = source
  return name
end

---Also makes the scenario's folder the start of its paths and modules.
---@param path string
---@param known? string its content, if that has been read already
---@return string source
local function enter(path, known)
  local source, why = known or generated[path], nil ---@type string?, string?
  path = require("benchlua.api.installed").or_example(path, path)
  if not source then
    source, why = fs.read_text(path)
  end
  if not source then
    errors.usage("cannot read the scenario %s: %s. `benchlua new FILE` writes one to start from", path, why)
  end
  paths.base = paths.dirname(path)
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(paths.base, paths.base, STANDARD_PATH)
  forget_user_modules()
  return source --[[@as string]]
end

---@param path string
---@param overrides? Overrides
---@param source? string its content, if that has been read already
---@return Scenario
function M.file(path, overrides, source)
  local warnings = {}
  log.on_warning(function(message)
    warnings[#warnings + 1] = message
  end)
  local scenario = M.source(enter(path, source), path, overrides)
  log.on_warning(nil)
  scenario.warnings = warnings
  return scenario
end

---The parameters that a scenario declares, whether or not its load is whole without the command line.
---@param path string
---@param overrides Overrides
---@return Declared
function M.parameters(path, overrides)
  local _, declared = declare(compile(enter(path), path), overrides)
  return declared
end

return M
