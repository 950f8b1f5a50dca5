-- What the built-in backends share, whatever their protocol.
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local error_text = require("benchlua.reply.error_text")

local M = { copy = require("benchlua.util.tables").deep_copy, map = lists.map }

-- One second of silence as a WAV file: 16,000 samples of 16 bits.
M.SILENCE = "RIFF\36\125\0\0WAVEfmt \16\0\0\0\1\0\1\0\128\62\0\0\0\125\0\0\2\0\16\0data\0\125\0\0"
  .. ("\0"):rep(32000)
local NONE = {}

---The error in an event, in the shapes that most servers use.
---@param event table
---@return any? problem for out:fail
function M.problem(event)
  if type(event) ~= "table" then return event end
  return event.error or ((event.object == "error" or event.detail) and event or nil)
end

---Calls a route beside the load.
---@param http BackendHttp
---@param call { path: string, method: string?, json: any }
---@return table? value the reply's JSON; an empty table if it has none
---@return string? why
function M.ask(http, call)
  call.method = call.method or (call.json and "POST" or "GET")
  local response, why = http(call)
  if not response then
    return nil, why
  elseif response.status < 200 or response.status > 299 then
    return nil, ("%s gave HTTP %d: %s"):format(call.path, response.status, error_text(response.body))
  end
  return type(response.json) == "table" and response.json or {}
end

---Calls a route for one field of its reply.
---@param http BackendHttp
---@param call { path: string, method: string?, json: any }
---@param field string
---@param wanted type
---@return any? value
---@return string? why
function M.ask_for(http, call, field, wanted)
  local value, why = M.ask(http, call)
  if value and type(value[field]) == wanted then return value[field] end
  return nil, why or ("the reply of %s has no %q"):format(call.path, field)
end

---Refuses a request that the backend cannot express, and so ends the run.
M.refuse = errors.misuse

---@param target table
---@param name string
---@return any
function M.option(target, name)
  return target.options and target.options[name]
end

---What will count for a field that a request, either `extra` or `target.options` may give.
---@param request table
---@param target table
---@param name string
---@return any
function M.setting(request, target, name)
  for _, holder in ipairs({ request.extra or NONE, target.extra or NONE, request, target.options }) do
    if holder[name] ~= nil then return holder[name] end
  end
end

---@param request table
---@param target table
---@param name string
---@return integer?
function M.whole_setting(request, target, name)
  local value = M.setting(request, target, name)
  if value ~= nil and not (type(value) == "number" and value >= 1 and value % 1 == 0) then
    M.refuse("`%s` must be a whole number from 1, not the %s %s", name, type(value), tostring(value))
  end
  return value
end

---Which of a server's routes `target.options.api` chooses.
---@param target table
---@param default string
---@param other string
---@param third? string
---@return string
function M.api(target, default, other, third)
  local api = M.option(target, "api") or default
  if api ~= default and api ~= other and api ~= third then
    M.refuse(
      'target.options.api is "%s", not %q',
      table.concat({ default, other, third }, '" or "'),
      tostring(api)
    )
  end
  return api
end

---@param request table
---@return "body"? framing nil: the backend's own
function M.framing(request)
  return request.stream == false and "body" or nil
end

---A name as one segment of a path.
M.escape = require("benchlua.util.text").escape_url

---@param request table
---@return string
function M.prompt(request)
  return request.prompt
    or M.refuse(
      "this backend takes a text prompt, but the request has %s",
      request.token_ids and "only token_ids"
        or request.messages and "messages that are not plain text: use a chat backend"
        or "no prompt"
    )
end

---@param request table
---@return table[]
function M.messages(request)
  return request.messages
    or M.refuse(
      "this backend takes a prompt or messages, but the request has %s",
      request.token_ids and "only token_ids: use a completions backend, such as openai" or "neither"
    )
end

---@param request table
---@return string[]?
function M.stop_list(request)
  return type(request.stop) == "string" and { request.stop } or request.stop
end

---How many alternatives the request wants beside each token's own log-probability.
---@param request table `logprobs` is true or a number
---@return integer? count nil: no log-probabilities at all
function M.top_logprobs(request)
  return request.logprobs == true and 0 or request.logprobs or nil
end

---A message's content as a list of parts.
---@param message table
---@return table[]
function M.parts(message)
  local content = message.content
  if type(content) == "string" then return content ~= "" and { { type = "text", text = content } } or {} end
  return content ~= bl.json.null and content or {}
end

---@param message table
---@return string
function M.text_of(message)
  return table.concat(lists.pluck(M.parts(message), "text"))
end

---@param part table an `image_url` part
---@return string url
---@return string? media_type of a data URL
---@return string? base64 likewise
function M.image(part)
  local url = type(part.image_url) == "table" and part.image_url.url or part.image_url
  return url, url:match("^data:([^;,]+)[^,]-;base64,(.*)$")
end

---@param message table
---@return boolean
function M.is_system(message)
  return message.role == "system" or message.role == "developer"
end

---The parts of all system messages, for protocols that keep them apart.
---@param messages table[]
---@return table[]?
function M.system_parts(messages)
  local parts = {}
  for _, message in ipairs(messages) do
    lists.append(parts, M.is_system(message) and M.parts(message))
  end
  return parts[1] and parts
end

---@param call table a tool call in OpenAI's shape
---@return table
function M.arguments(call)
  local arguments = call["function"].arguments
  return type(arguments) == "table" and arguments or bl.json.decode(arguments or "") or {}
end

---Asks for a list of models, and drops whatever in it is not one.
---@param http BackendHttp
---@param path string
---@param field string that holds the list
---@param describe fun(entry: table): { id: any, root: string?, max_len: integer? }
---@return table[]? models
---@return string? why
function M.models(http, path, field, describe)
  local list, why = M.ask_for(http, { path = path }, field, "table")
  local models = M.map(list, function(entry)
    local model = type(entry) == "table" and describe(entry)
    return model and type(model.id) == "string" and model or nil
  end)
  return list and models, why
end

local CANNOT = {
  ignore_eos = "this server cannot ignore the end of text, so replies may be shorter than asked",
  min_tokens = "this route has no minimum length",
  tools = "this route takes no tools; use a chat backend",
  logprobs = "this route gives no log-probabilities",
  seed = "this route takes no seed",
  stop = "this route takes no stop strings",
  top_k = "this route takes no top_k",
  response_format = "this route takes no response_format; put the server's own field in `extra`",
  tool_choice = "this route takes no tool_choice",
}

---A backend's `unsupported`, in the usual words.
---@param ... string request fields
---@return table<string, string>
function M.cannot(...)
  local unsupported = {}
  for _, field in ipairs({ ... }) do
    unsupported[field] = assert(CANNOT[field], field)
  end
  return unsupported
end

---Takes a field out of a body and says so, where `unsupported` cannot: it depends on the route or host.
---@param body table
---@param field string
function M.drop(body, field)
  if body[field] then log.warn_once("dropped " .. field, "%s is not sent: %s", field, CANNOT[field]) end
  body[field] = nil
end

local counts = {}

---As `out:usage`, without a new table for each frame.
---@param out bl.Out
---@param input integer?
---@param output integer?
---@param cached integer?
function M.count(out, input, output, cached)
  counts.input_tokens, counts.output_tokens, counts.cached_tokens = input, output, cached
  out:usage(counts)
end

M.warn_once = log.warn_once

return M
