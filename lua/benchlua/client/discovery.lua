-- Before the probe: waits for a target's server, and asks it for its model.
local connection = require("benchlua.client.connection")
local diagnosis = require("benchlua.client.diagnosis")
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local error_text = require("benchlua.reply.error_text")
local system = require("benchlua.native.system")
local units = require("benchlua.util.units")
local urls = require("benchlua.net.url")

local discovery = {}

local RETRY_S = 0.25
-- With a model given, the look-up only advises, and is not worth a long wait.
local ADVICE_TIMEOUT_S, LOOKUP_TIMEOUT_S = 2, 10

---A port that is forwarded to a server that is not up yet accepts, and then closes.
---@param problem? { kind: string, code: string? }
---@param status? integer
---@return boolean
function discovery.may_be_starting(problem, status)
  if status then return status >= 502 and status <= 504 end
  return problem ~= nil and (problem.kind == "connect" or problem.code == "dropped")
end

---Returns when the server answers anything but "not yet", or at the deadline; the probe then says why.
---@param target Target
---@param deadline number on the monotonic clock
function discovery.wait(target, deadline)
  local told, sign = false, target.sign
  target.sign = nil -- it may need what `setup` has yet to fetch
  while system.now() < deadline and not system.interrupted() do
    local response, _, problem = target:http(ADVICE_TIMEOUT_S)({ path = "/health" })
    local silent = problem and problem.kind == "timeout"
    if not (silent or discovery.may_be_starting(problem, response and response.status)) then break end
    if not told then
      log.note("waiting up to %s for %s", units.duration(deadline - system.now()), target.url)
    end
    told = true
    system.sleep(RETRY_S)
  end
  target.sign = sign
end

---@param target Target
---@return table[]? models
---@return string? failure the whole message, if the server could not say
local function list_models(target)
  local ask, failure = target:http(target.model and ADVICE_TIMEOUT_S or LOOKUP_TIMEOUT_S), nil
  local models, why = target.backend.models(function(call)
    local asked_s = system.now()
    local response, why_not, problem = ask(call)
    target.round_trip_ms = response and math.floor((system.now() - asked_s) * 1e4) / 10
    local url = urls.join(target.base, call.path)
    if not response then
      failure = diagnosis.of(target, url, problem or { kind = "connect", message = why_not or "" })
    elseif response.status >= 300 then
      problem = { kind = "http", message = response.headers.location or error_text(response.body) }
      local unlisted = response.status == 404
        and "\n  If the server has no list of models, name one with --model."
      failure = diagnosis.of(target, url, problem, response.status) .. (unlisted or "")
    end
    return response, why_not
  end, target:public())
  why = ("%s names no model%s: give --model"):format(target.url, why and (" (%s)"):format(why) or "")
  return models, failure or why
end

---@param target Target
---@return string? failure why the target has no model that it needs
function discovery.find_model(target)
  for _, place in ipairs({ target, unpack(target.replicas or {}) }) do
    local why = connection.resolve(place.connection, place.base)
    if why then return (diagnosis.of(place, place.url, { kind = "connect", code = "dns", message = why })) end
  end
  target.addresses = connection.several_addresses(target.connection)
  if not target.backend.models then
    if target.model or not target.backend.needs_model then return nil end
    if not target.mock then
      errors.usage("the backend %s needs a model: give --model", target.backend.name)
    end
    target.model = "mock"
    return nil
  end
  local models, failure = list_models(target)
  local named = target.model ~= nil
  target.known_models = {}
  for i, model in ipairs(models or {}) do
    target.known_models[i], target.model = model.id, target.model or model.id
    if model.id == target.model then target.max_context = tonumber(model.max_len) end
    if model.id == target.model and type(model.root) == "string" then target.base_model = model.root end
    if model.id == target.model and type(model.owner) == "string" then target.owner = model.owner end
  end
  if not named and #target.known_models > 1 then
    log.note("the server has %d models; using %s (see --model)", #target.known_models, target.model)
  end
  return not target.model and target.backend.needs_model and failure or nil
end

return discovery
