-- The contents of run.json: what was run, without its secrets.
local FORMAT = require("benchlua.record.fields").FORMAT
local hash = require("benchlua.native.hash")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local origins = require("benchlua.api.origins")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local describe = {}

local MAX_DEPTH, MAX_MEMBERS = 8, 1000
-- stylua: ignore
local TARGET_FIELDS = {
  "model", "tokenizer", "headers", "extra", "options", "path", "stream", "timeout", "idle_timeout", "http2",
  "insecure", "unix_socket", "addresses", "spread", "session_header", "affinity", "prices",
}

-- stylua: ignore
local shape = json.shape({
  "format", "name", "started_at", "command", "seed", "salt", "params", "mock", "server", "shard", "plan", "workload_hash",
  "fresh_opening", "strict", "baseline", "baseline_figures", "max_in_flight", "versions", "host", "scenario",
  "source",
})

---A value as data that can be kept: functions are only named, and secrets are masked.
---@param value any
---@param depth? integer
---@return any
local function plain(value, depth)
  if type(value) == "string" then return secrets.redact(value) end
  if type(value) ~= "table" then
    local kept = value == nil or value == json.null or type(value) == "number" or type(value) == "boolean"
    if kept then return value end
    return type(value)
  end
  local copy, count = getmetatable(value) == getmetatable(json.array()) and json.array() or {}, 0
  for key, member in pairs((depth or 0) < MAX_DEPTH and value or {}) do
    count = count + 1
    if count > MAX_MEMBERS then return "a large table" end
    local masked = type(member) == "string" and secrets.is_secret_name(key)
    copy[key] = masked and secrets.MASK or plain(member, (depth or 0) + 1)
  end
  return copy
end

---Masks what is known to be secret, and any text that is assigned to a name such as `api_key`.
---@param source string
---@return string
function describe.source(source)
  local function mask(name, between, quote, literal)
    if secrets.is_secret_name(name) and literal ~= "" and not literal:find("^%a+ $") then
      return name .. between .. quote .. secrets.MASK .. quote
    end
  end
  source = source:gsub("([%w_-]+)([\"'%]%s]*=%s*)([\"'])([^\"'\n]*)%3", mask)
  -- The fallback in api_key = os.getenv("K") or "...", whichever of the two names gives it away.
  source = source:gsub("([%w_]+)(%s*=%s*os%.getenv%b()%s*or%s*)([\"'])([^\"'\n]*)%3", mask)
  source = source:gsub("([%w_]+)([\"']%s*%)%s*or%s*)([\"'])([^\"'\n]*)%3", mask)
  source = source:gsub("([%w_]+)s(%s*=%s*)(%b{})", function(name, between, list)
    local plural_of_secret = secrets.is_secret_name(name) and not name:find("token$")
    return plural_of_secret
        and name .. "s" .. between .. list:gsub("([\"'])[^\"'\n]+%1", "%1" .. secrets.MASK .. "%1")
      or nil
  end)
  return secrets.redact(source)
end

---Masks the keys that have come to be known since the run was described.
---@param run table
---@return boolean changed
function describe.mask_again(run)
  local before = json.encode(run)
  run.source, run.params, run.command = secrets.redact(run.source), plain(run.params), plain(run.command)
  return json.encode(run) ~= before
end

---@param value any
---@return string
local function digest(value)
  return hash.hex(hash.sha256(json.encode(value))):sub(1, 16)
end

---@param callable? any
---@param source string
---@return string? lines of the scenario that define it, without spaces
local function lines_of(callable, source)
  local info = type(callable) == "function" and debug.getinfo(callable, "S")
  if not info or info.source:sub(1, 1) ~= "@" then return nil end
  local lines, number = {}, 0
  for line in source:gmatch("([^\n]*)\n?") do
    number = number + 1
    lines[#lines + 1] = number >= info.linedefined and number <= info.lastlinedefined and line or nil
  end
  return (table.concat(lines):gsub("%s", ""))
end

---@param about? { options: table? } of a built-in, whose options may be functions of the user's
---@param source string
---@param code string[] gains their lines
local function add_option_lines(about, source, code)
  local options = about and about.options or {}
  for _, name in ipairs(text.sorted_keys(options)) do
    code[#code + 1] = lines_of(options[name], source)
  end
end

---What tells one pace or session from another: the user's lines, or a built-in's name and settings.
---@param callable? any
---@param source string
---@param code string[] gains the user's lines
---@return table? built_in
local function identify(callable, source, code)
  local about = origins.of(callable)
  if not about then code[#code + 1] = lines_of(callable, source) end
  add_option_lines(about, source, code)
  return about and plain(about)
end

---@param scenario Scenario
---@return table workloads
---@return string hash equal for runs that asked the same of their servers
local function describe_workloads(scenario)
  local workloads, essence = {}, {}
  for name, workload in pairs(scenario.workloads) do
    local about = origins.of(workload.dataset)
    local dataset = about and { name = about.name, options = plain(about.options) } or plain(workload.dataset)
    workloads[name] =
      { dataset = dataset, load = plain(workload.load), slo = workload.slo, target = workload.target }
    workloads[name].session = workload.session and true
    local code = { lines_of(workload.dataset, scenario.source) }
    add_option_lines(about, scenario.source, code)
    local session = identify(workload.session, scenario.source, code)
    local arrivals = identify(workload.load.arrivals, scenario.source, code)
    for _, stage in ipairs(workload.stages) do
      code[#code + 1] = lines_of(stage.rate, scenario.source)
    end
    essence[name] = { dataset = dataset, load = workloads[name].load, session = session, arrivals = arrivals }
    essence[name].code, essence[name].params = code, code[1] and plain(scenario.params)
    local target = scenario.targets[workload.target]
    essence[name].extra = target and plain(target.extra)
  end
  return workloads, digest(essence)
end

---@param target Target or a replica of it
---@return string url with ws or wss if the user wrote that, although the connection starts as HTTP
local function written_url(target)
  return target.base and target.base.websocket and (target.url:gsub("^http", "ws")) or target.url
end

---@param target Target
---@return table
local function describe_target(target)
  local kept = { backend = target.backend.name, proxy = target.shown_proxy, signed = target.sign and true }
  kept.quantities = next(target.backend.quantities or {}) and target.backend.quantities or nil
  for _, field in ipairs(TARGET_FIELDS) do
    kept[field] = target[field]
  end
  kept.url = written_url(target)
  kept.replicas = target.replicas and lists.map(target.replicas, written_url)
  return plain(kept)
end

---@param scenario Scenario
---@param targets table<string, Target>
---@param options RunOptions
---@return table run
function describe.run(scenario, targets, options)
  local workloads, workload_hash = describe_workloads(scenario)
  local described = {}
  for name, target in pairs(targets) do
    described[name] = describe_target(target)
  end
  local source = describe.source(scenario.source)
  return shape({
    format = FORMAT,
    name = secrets.redact(scenario.name),
    command = plain(options.command),
    seed = options.seed,
    salt = options.salt,
    params = plain(scenario.params),
    mock = options.mock_url ~= nil,
    server = plain(options.server and options.server.about),
    shard = options.shard,
    plan = digest({ source, workload_hash, plain(scenario.params), options.start_at }),
    workload_hash = workload_hash,
    fresh_opening = options.fresh_opening or false,
    strict = options.strict or false,
    baseline = options.baseline,
    versions = system.versions(),
    host = system.host(),
    source = source,
    scenario = {
      targets = described,
      workloads = workloads,
      thresholds = json.array({ unpack(scenario.thresholds) }),
      cost_per_hour = scenario.cost_per_hour,
      gpus = scenario.gpus,
    },
  })
end

return describe
