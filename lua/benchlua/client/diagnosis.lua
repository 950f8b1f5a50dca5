-- What to tell a user whose probe failed: the URL, the server's own words, and the likely hint.
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")

local diagnosis = {}

local MAX_MODELS_SHOWN = 8

---How `benchlua run` spells the flags that a hint names. Another command gives its own as `flag_names`.
---@class FlagNames
local RUN_FLAGS = {
  url = "--url",
  address = "the host and port in --url",
  path = "--url",
  wait = "--wait-ready 10m",
  key = "--api-key",
  backends = "`benchlua list`",
}

---@param target Target
---@return FlagNames
local function flags_of(target)
  return target.flag_names or RUN_FLAGS
end

---@param target Target
---@return string
local function key_hint(target)
  local variable = target.backend.key_env
  if next(target.credentials) then return "The server refused the key: check that it is the right one." end
  return ("The server wants a key: %sgive %s."):format(
    variable and ("set %s, or "):format(variable) or "",
    flags_of(target).key
  )
end

---@param target Target
---@param model? string
---@return string?
local function model_hint(target, model)
  local known = target.known_models or {}
  if #known == 0 or lists.contains(known, model) then return nil end
  local shown = table.concat(known, ", ", 1, math.min(#known, MAX_MODELS_SHOWN))
  local more = #known > MAX_MODELS_SHOWN and ", ..." or ""
  return ("The server does not list the model `%s`; it has %s%s. Choose one with --model."):format(
    model,
    shown,
    more
  )
end

---@param target Target
---@param status integer
---@param words string in lower case
---@param model? string
---@return string hint
---@return ErrorKind? kind
local function http_hint(target, status, words, model)
  local flags = flags_of(target)
  if status == 401 or status == 403 then return key_hint(target) end
  if status < 400 then return ("Give the final address with %s."):format(flags.url) end
  if target.backend.transport == "websocket" and (status == 400 or status == 426) then
    return "The server opened no WebSocket: check --model, and that any proxy passes the Upgrade header on."
  end
  if status == 429 then
    return "The server limits the rate, or the quota is used up: wait, then try again."
  end
  if status >= 502 and status <= 504 then
    return ("If the server is still starting, add %s."):format(flags.wait)
  end
  if words:find("ignore_eos", 1, true) then
    return "The server cannot force a reply's length: give the dataset ignore_eos = false."
  end
  if words:find("stream_options", 1, true) then
    return "The server cannot count tokens in a stream: set target.options = { usage = false }."
  end
  if words:find("context") or words:find("too long") or words:find("maximum") then
    return "The prompt and its reply may not fit the model's context: ask for fewer tokens.", "too_long"
  end
  local about_model = model
    and words:find("model%f[%A]")
    and (model_hint(target, model) or status == 404 and "Check --model.")
  if about_model then return about_model end
  if status == 404 or status == 405 then
    return ("Check the path in %s, and that the server speaks %s; %s shows the other backends."):format(
      flags.path,
      target.backend.name,
      flags.backends
    )
  end
  return model_hint(target, model) or "Run again with --trace-http to see the whole exchange."
end

---@param target Target
---@param problem { kind: string, code: string?, message: string }
---@return string
local function connection_hint(target, problem)
  local proxy, code = target.shown_proxy, problem.code
  if problem.kind == "tls" then
    if code == "not_tls" then return "The server may not speak TLS: try http:// in the URL." end
    if code ~= "certificate" then
      return "The server may want a client certificate: give target.cert and target.key."
    end
    return "To trust its certificate, name its CA file in target.cacert; --insecure skips the check."
  elseif proxy then
    return ("The request went to the proxy %s: check it, or add %s to NO_PROXY."):format(
      proxy,
      target.base.host
    )
  elseif code == "closed" or code == "dropped" then
    return "The server closed the connection: check that the URL has the right scheme (https://?) and port."
  end
  return ("Check %s. If the server is still starting, add %s; to try without one, add --mock."):format(
    flags_of(target).address,
    flags_of(target).wait
  )
end

---@param target Target
---@param url string
---@param problem { kind: string, code: string?, message: string }
---@param status? integer
---@param model? string
---@return string message
---@return ErrorKind? kind
function diagnosis.of(target, url, problem, status, model)
  local hint, kind
  if problem.kind == "http" then
    hint, kind = http_hint(target, status --[[@as integer]], problem.message:lower(), model)
  elseif problem.kind == "connect" or problem.kind == "tls" or problem.code == "dropped" then
    hint = connection_hint(target, problem)
  elseif problem.kind == "timeout" then
    hint = "Check that the server is well, or raise target.timeout."
  else
    hint = ("Check that the server speaks %s; --trace-http shows the whole exchange."):format(
      target.backend.name
    )
  end
  local what = problem.kind == "http" and "HTTP " .. status or problem.kind
  return ("the probe of %s failed\n  %s: %s\n  %s"):format(url, what, text.printable(problem.message), hint),
    kind
end

return diagnosis
