local anthropic = require("benchlua.backends.anthropic")
local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local converse = require("benchlua.backends.shared.converse")
local openai = require("benchlua.backends.shared.openai")

-- For each API, the route that streams and the one that does not.
local ROUTES =
  { converse = { "converse-stream", "converse" }, invoke = { "invoke-with-response-stream", "invoke" } }
local HOSTED = { options = { hosted = true } }

---InvokeModel takes each model's own body: Anthropic's, or OpenAI's chat as the open models do.
---@param request table
---@param target table
---@return table
local function invoke_body(request, target)
  local format = common.option(target, "format")
  local body
  if format == "anthropic" or not format and request.model:find("anthropic") then
    body = anthropic.request(request, target).json
    body.anthropic_version, body.stream = "bedrock-2023-05-31", nil
  else
    body = openai.chat(request, HOSTED).json
  end
  body.model = nil
  return body
end

---@param event table
---@param out bl.Out
local function decode(event, out)
  if out.event_name == "chunk" then event = assert(bl.json.decode(assert(bl.base64_decode(event.bytes)))) end
  if event.type then
    anthropic.decode(event, out)
  elseif event.choices then
    openai.decode(event, out)
  else
    converse.decode(event, out)
  end
  local counts = event["amazon-bedrock-invocationMetrics"]
  if counts then
    out:usage({
      inputTokens = counts.inputTokenCount,
      outputTokens = counts.outputTokenCount,
      cacheReadInputTokens = counts.cacheReadInputTokenCount,
      cacheWriteInputTokens = counts.cacheWriteInputTokenCount,
    })
  end
end

return bl.backend({
  description = "Amazon Bedrock: Converse, InvokeModel or its OpenAI-style route, signed with SigV4",
  framing = "eventstream",
  key_env = "AWS_BEARER_TOKEN_BEDROCK",
  needs_model = true,
  unsupported = common.cannot("ignore_eos", "min_tokens", "logprobs", "seed", "top_k", "response_format"),
  address = function(target)
    return ("https://bedrock-runtime.%s.amazonaws.com"):format(bl.aws.region(target.options))
  end,
  signer = function(target)
    local options = { region = common.option(target, "region"), profile = common.option(target, "profile") }
    -- A gateway, or the mock, may need no signature.
    options.optional = not bl.aws.is_host(target.url)
    return bl.aws.signer(options)
  end,
  request = function(request, target)
    local api = common.api(target, "converse", "invoke", "openai")
    request.ignore_eos, request.min_tokens, request.top_k = nil, nil, nil
    if api == "openai" then
      local http = openai.chat(request, HOSTED)
      http.path, http.framing = "/openai" .. http.path, http.framing or "sse"
      return http
    end
    return {
      path = ("/model/%s/%s"):format(
        common.escape(request.model),
        ROUTES[api][request.stream == false and 2 or 1]
      ),
      json = api == "converse" and converse.body(request) or invoke_body(request, target),
      framing = common.framing(request),
    }
  end,
  decode = decode,
})
