-- A target during a run: what the scenario said of it, and what has been learned from the server.
local backends = require("benchlua.api.backend")
local connection = require("benchlua.client.connection")
local errors = require("benchlua.util.errors")
local hash = require("benchlua.native.hash")
local headers = require("benchlua.util.headers")
local replicas = require("benchlua.client.replicas")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local urls = require("benchlua.net.url")

local HOOK_TIMEOUT_S = 10
-- Until the probe has told. Guessing high keeps the probe inside a context that the prompts fill.
local GUESSED_OVERHEAD = 64

---@class Target: bl.Target
---@field name string
---@field url string
---@field backend Backend
---@field base Url
---@field connection benchlua.Connection
---@field credentials table<string, string> headers
---@field offline? boolean nothing may be sent to it
---@field mock? boolean
---@field route? integer
---@field owner? string whom the server names as its model's owner, which tells vLLM from SGLang
---@field round_trip_ms? number how long the list of models took
---@field base_model? string what an alias or adapter stands on, as the server says
---@field addresses? string[] if its host has several
---@field max_context? number as the server says
---@field known_models? string[]
---@field overhead_tokens? integer
---@field counts_input? boolean the server counted the probe's prompt
---@field turn_tokens? integer what the chat template adds for each further exchange
---@field wants_turn_tokens? boolean so the probe measures them
---@field replicas? Target[] if it has several URLs; each has its own address, and the rest from here
---@field guesses integer how often the overhead was asked for before it was known
---@field source? TextSource
---@field last_head? table client.http's cache
---@field refused? table<string, string|false> fields of a body that the probe found refused: their other name, or false
---@field client Client
---@field shown_proxy? string without its credentials
---@field flag_names? FlagNames
---@field prompt_tools PromptTools
---@field package view table
local Target = { GUESSED_OVERHEAD = GUESSED_OVERHEAD }
Target.__index = Target

---@param ... table<string, string?>? further headers; later ones win
---@return table<string, string>
function Target:all_headers(...)
  local own = { ["User-Agent"] = "benchlua/" .. system.version }
  local all = headers.merge(own, self.credentials, ...)
  secrets.add_headers(all, true)
  return all
end

---What a backend sees: the scenario's own fields, with the URL and the model that were settled on.
---@return benchlua.Target
function Target:public()
  self.view.model = self.model
  return self.view
end

---What a backend's hooks call the server with.
---@param timeout_s? number
---@param blocking? boolean also in a task, whose clock must not move while it makes a prompt
---@return BackendHttp
function Target:http(timeout_s, blocking)
  return function(given)
    if self.offline then return nil, "nothing is sent in a dry run" end
    local call = { target = self, method = given.method, path = given.path, json = given.json }
    call.signed, call.blocking, call.timeout = true, blocking, timeout_s or HOOK_TIMEOUT_S
    return self.client:call(call)
  end
end

---@param target Target
---@return TextSource
local function open_text_source(target)
  local tokenize, named = target.backend.tokenize, target.tokenizer
  local tokenless = target.backend.quantities and not target.backend.generates
  return require("benchlua.text").open({
    name = type(named) == "string" and named or nil,
    declined = named == false or named == "none" or not named and tokenless,
    model = not target.mock and (target.base_model or target.model) or nil,
    server = tokenize and not target.offline and target.prompt_tools or nil,
  })
end

---Opened on first use, since that may mean a download.
---@return TextSource
function Target:text_source()
  self.source = self.source or open_text_source(self)
  return self.source
end

---@param turns? integer the user's messages, with a reply between each two; default: 1
---@return integer tokens that the server adds to a prompt
function Target:overhead(turns)
  local further = (turns or 1) - 1
  self.wants_turn_tokens = self.wants_turn_tokens or further > 0
  if self.overhead_tokens then return self.overhead_tokens + further * (self.turn_tokens or 0) end
  self.guesses = self.guesses + 1
  return GUESSED_OVERHEAD
end

---@param messages table[]
---@param arguments? table
---@return string?
function Target:apply_template(messages, arguments)
  local hook = self.backend.apply_template
  return hook and hook(self:http(nil, true), messages, self:public(), arguments) or nil
end

---@return boolean? ok
---@return string? why
function Target:reset_cache()
  local hook = self.backend.reset_cache
  if hook then return hook(self:http(), self:public()) end
  return false,
    ("the backend %s has no route for it; vllm, sglang and llamacpp have"):format(self.backend.name)
end

---The little that built-in datasets need of a target beyond the public `ctx`.
---@class PromptTools
---@field backend_name string
---@field text_source fun(replacement: TextSource?): TextSource
---@field tokenize fun(content: string): integer[]?
---@field max_context fun(): number? if the server has said
---@field known_overhead fun(): integer? nil before the probe

---@param target Target
---@return PromptTools
local function prompt_tools(target)
  return {
    backend_name = target.backend.name,
    text_source = function(replacement)
      target.source = replacement or target.source
      return target:text_source()
    end,
    tokenize = function(content)
      local hook = target.backend.tokenize
      return hook and hook(target:http(nil, true), content, target:public()) or nil
    end,
    max_context = function()
      return target.max_context
    end,
    known_overhead = function()
      return target.overhead_tokens
    end,
  }
end

---@param target Target
---@return table<string, string>
local function credentials_of(target)
  local backend, user = target.backend, target.base.user
  local basic = user and hash.base64(user:find(":") and user or user .. ":")
  local key = text.trim(target.api_key or backend.key_env and os.getenv(backend.key_env) or "")
  secrets.add(basic)
  secrets.add(key)
  return headers.merge(
    key ~= "" and backend.auth(key, target:public()) or nil,
    basic and { Authorization = "Basic " .. basic }
  )
end

---@param target Target
---@param url string
local function aim_at_mock(target, url)
  target.url, target.mock, target.proxy = url, true, false
  target.http2, target.unix_socket, target.cacert, target.cert, target.key = nil, nil, nil, nil, nil
end

---@param target Target
local function check_transport(target)
  local name, settings = target.backend.name, target.connection
  if target.backend.transport ~= "websocket" then
    if not target.base.websocket then return end
    errors.usage(
      "the backend %s speaks HTTP, and the URL is a WebSocket's: give --backend openai-realtime, "
        .. "vllm-realtime or your own",
      name
    )
  end
  local unsupported = target.shown_proxy
      and ("a proxy (%s): set target.proxy = false, or add %s to NO_PROXY"):format(
        target.shown_proxy,
        settings.host
      )
    or settings.http2 and "HTTP/2: remove target.http2"
    or settings.unix_socket and "a Unix socket: remove target.unix_socket"
  if unsupported then
    errors.usage("the backend %s uses a WebSocket, which is not supported over %s", name, unsupported)
  end
end

---@param target Target or a replica of it
---@param url string
---@param fields benchlua.Target
local function settle_address(target, url, fields)
  local base, why = urls.parse(url)
  target.base = base or errors.usage("`%s` cannot be a server's URL: %s", url, why)
  target.url = target.base.origin
    .. target.base.path
    .. (target.base.query and "?" .. target.base.query or "")
  target.view = tables.copy(fields)
  target.view.name, target.view.url, target.view.backend = target.name, target.url, target.backend
  target.connection, target.credentials = connection.settings(target.base, target), credentials_of(target)
  headers.format(target:all_headers(target.headers))
  local proxy = target.connection.proxy --[[@as string]]
  target.shown_proxy = proxy ~= "" and proxy:gsub("[^/@]*@", "") or nil
  check_transport(target)
end

local M = {}

---@param client Client
---@param name string
---@param fields benchlua.Target
---@param options RunOptions
---@return Target
function M.new(client, name, fields, options)
  local target = setmetatable(tables.copy(fields), Target) --[[@as Target]]
  target.name, target.backend, target.guesses = name, backends.find(fields.backend), 0
  target.client, target.flag_names, target.prompt_tools = client, options.flag_names, prompt_tools(target)
  if options.mock_url then aim_at_mock(target, options.mock_url) end
  target.url = options.server and options.server.urls[name] or target.url
  if options.offline and type(target.url) == "string" then target.url = target.url:gsub(":{port}", "") end
  local port = target.backend.port or target.unix_socket and 80
  target.url = target.url
    or target.backend.address and target.backend.address(fields)
    or port and "http://localhost:" .. port
    or errors.usage("the backend %s has no usual address: give --url, or target.url", target.backend.name)
  local addresses = replicas.urls(target.url)
  settle_address(target, addresses[1], fields)
  target.replicas = addresses[2] and {}
  for i, address in ipairs(target.replicas and addresses or {}) do
    target.replicas[i] = setmetatable({ last_head = false }, { __index = target })
    settle_address(target.replicas[i], address, fields)
  end
  local signer = not (target.sign or next(target.credentials) or options.offline) and target.backend.signer
  if signer then target.sign = signer(target:public()) end
  if options.offline then
    target.offline, target.overhead_tokens = true, 0
  end
  return target
end

return M
