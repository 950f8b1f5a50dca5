-- Declares backends, and finds them: beside the scenario, in $BENCHLUA_PATH, then built in.
local assets = require("benchlua.native.assets")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local paths = require("benchlua.util.paths")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

---@alias BackendHttp fun(call: { path: string, method: string?, json: any }): table?, string?

---@class Backend
---@field name string
---@field source? string the file that it came from, or "built in"
---@field description? string
---@field framing "sse"|"ndjson"|"body"|"raw"|"eventstream"
---@field transport "http"|"websocket"
---@field request fun(request: table, target: table, connection: table?): table
---@field decode fun(event: any, out: Out)
---@field other? fun(text: string, out: Out) takes frames that are not JSON objects or arrays
---@field binary? fun(bytes: string, out: Out) takes a WebSocket's binary messages
---@field borrows_events? boolean `decode` neither keeps nor changes a table of its event, which is then reused
---@field counts_vectors? function if this is its `decode`, that only counts a body's vectors, which may then be cut short
---@field end_marker boolean|string false: a clean end of the response completes the reply; or the one framing that has a marker
---@field port? integer
---@field address? fun(target: table): string the URL of a target that gives none
---@field signer? fun(target: table): function? makes the `sign` of a target without a key or its own
---@field key_env? string
---@field auth fun(key: string, target: table): table<string, string>
---@field needs_model boolean
---@field generates boolean
---@field quantities? table<string, { unit: string? }> amounts other than tokens that `out:usage` may give
---@field sample? table a request for the probe
---@field metrics_path? string
---@field unsupported table<string, string> request field -> why, and what to do instead
---@field models? fun(http: BackendHttp, target: table): table[]?, string?
---@field tokenize? fun(http: BackendHttp, text: string, target: table): integer[]?
---@field apply_template? fun(http: BackendHttp, messages: table[], target: table, arguments: table?): string?
---@field reset_cache? fun(http: BackendHttp, target: table): boolean?, string?

local M = {}

local BUILT_IN_PREFIX = "benchlua.backends."
local BUILT_IN = "built in"
local Backend = {}

---@param key string
---@return table<string, string>
local function bearer(key)
  return { Authorization = "Bearer " .. key }
end

local FIELDS = {
  name = { type = "string", default = "custom" },
  source = "string",
  description = "string",
  framing = { type = "string", default = "sse", one_of = { "sse", "ndjson", "body", "raw", "eventstream" } },
  transport = { type = "string", default = "http", one_of = { "http", "websocket" } },
  request = { type = "callable", required = true },
  decode = { type = "callable", required = true },
  other = "callable",
  binary = "callable",
  borrows_events = "boolean",
  counts_vectors = "callable",
  end_marker = { type = "boolean|string", default = true },
  port = { type = "integer", min = 1, max = 65535 },
  address = "callable",
  signer = "callable",
  key_env = "string",
  auth = { type = "callable", default = bearer },
  needs_model = "boolean",
  generates = { type = "boolean", default = true },
  quantities = "table",
  sample = "table",
  metrics_path = "string",
  unsupported = { type = "table", default = {} },
  models = "callable",
  tokenize = "callable",
  apply_template = "callable",
  reset_cache = "callable",
}

---@param declared table
local function declare_quantities(declared)
  for name, quantity in pairs(declared) do
    if type(name) ~= "string" then
      errors.misuse('bl.backend: `quantities` goes by name; write { audio_s = { unit = "s" } }')
    end
    schema.check(quantity, { unit = "string" }, "bl.backend: quantities." .. name)
  end
  local why = require("benchlua.metrics.quantities").declare(declared)
  if why then errors.misuse("bl.backend: %s", why) end
end

---Checks a backend's fields and fills in the defaults. This is `bl.backend`.
---@param spec table
---@return Backend
function M.define(spec)
  local backend = schema.check(spec, FIELDS, "bl.backend")
  if backend.quantities then declare_quantities(backend.quantities) end
  if backend.needs_model == nil then
    -- A backend that cannot ask for a model's name must not insist on one unasked.
    backend.needs_model = backend.models ~= nil
  end
  return setmetatable(backend, Backend)
end

---A copy, since one backend value may be known under several names.
---@param backend Backend
---@param name string
---@param source string
---@return Backend
local function named(backend, name, source)
  return setmetatable(tables.union(backend, { name = name, source = source }), Backend)
end

---@param path string
---@return Backend
local function load_file(path)
  local chunk, why = loadfile(path, "t")
  if not chunk then errors.usage("cannot load the backend: %s", why) end
  local ok, value = errors.run_file(chunk --[[@as function]])
  if not ok then
    error(value, 0)
  elseif getmetatable(value) ~= Backend then
    errors.usage("%s must end with `return bl.backend({ ... })`", path)
  end
  return named(value, paths.basename(path):match("^(.*)%.lua$"), path)
end

---@return string[] folders in the order in which they are searched
local function folders()
  local list = { paths.resolve("backends") }
  for folder in (os.getenv("BENCHLUA_PATH") or ""):gmatch("[^:]+") do
    list[#list + 1] = folder
    list[#list + 1] = paths.join(folder, "backends")
  end
  return list
end

---Every backend that can be found by name, in the order of the search. Nothing is loaded.
---@return { name: string, source: string, hidden: boolean }[] entries hidden: an earlier one has its name
function M.list()
  local entries, seen = {}, {}
  local function add(name, source)
    entries[#entries + 1] = { name = name, source = source, hidden = seen[name] == true }
    seen[name] = true
  end
  for _, folder in ipairs(folders()) do
    for _, file in ipairs(fs.list(folder) or {}) do
      if file:find("^[^.].*%.lua$") then add(file:sub(1, -5), paths.join(folder, file)) end
    end
  end
  for _, name in ipairs(assets.modules(BUILT_IN_PREFIX)) do
    add(name, BUILT_IN)
  end
  return entries
end

---@param entry { name: string, source: string } one of list()
---@return Backend
function M.load(entry)
  if entry.source == BUILT_IN then
    return named(require(BUILT_IN_PREFIX .. entry.name), entry.name, BUILT_IN)
  end
  return load_file(entry.source)
end

---@param wanted string|table a name, the path of a .lua file, or a backend
---@return Backend
function M.find(wanted)
  if type(wanted) == "table" then
    return getmetatable(wanted) == Backend and wanted or M.define(wanted)
  elseif wanted:find("%.lua$") then
    return load_file(paths.resolve(wanted))
  end
  local names = {}
  for _, entry in ipairs(M.list()) do
    if entry.name == wanted then return M.load(entry) end
    names[#names + 1] = entry.name
  end
  return errors.usage("there is no backend `%s`; %s", wanted, text.suggest(wanted, names)) --[[@as Backend]]
end

return M
