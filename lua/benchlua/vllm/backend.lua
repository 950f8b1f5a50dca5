-- vLLM's backends: each is a built-in one, with the request's body edited to the shape that vLLM sends.
local backends = require("benchlua.api.backend")
local common = require("benchlua.backends.shared.common")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local schema = require("benchlua.util.schema")
local text = require("benchlua.util.text")

---@alias VllmEdit fun(http: table, request: table)

---@class VllmProtocol
---@field base string the built-in backend
---@field edit? VllmEdit changes what the built-in one would send
---@field body? fun(request: table, target: table): table replaces it, for pooling
---@field path? string
---@field any_reply? boolean its replies are not those of `base`
---@field samples? boolean takes the sampling flags, and ignores the end of text for random prompts
---@field templates? boolean the server applies the chat template
---@field media? boolean
---@field batches? boolean
---@field logprobs? boolean
---@field token_ids? boolean

local M = {}

---The messages with their text as content parts. Those that come with tools stay as they are.
---@param request table
---@return table[]
local function messages_of(request)
  if request.tools then return request.messages end
  return common.map(common.messages(request), function(message)
    local content = message.content
    return {
      role = message.role,
      content = content == "" and { { type = "text", text = "" } } or common.parts(message),
    }
  end) --[[@as table[] ]]
end

---@type VllmEdit
local function completions(http)
  http.json.repetition_penalty, http.json.logprobs = 1, http.json.logprobs or json.null
end

---@type VllmEdit
local function chat(http, request)
  local body = http.json
  body.messages, body.max_completion_tokens, body.max_tokens = messages_of(request), request.max_tokens, nil
end

---@type VllmEdit
local function responses(http, request)
  if request.prompt and #request.messages == 1 then http.json.input = request.prompt end
end

---@type VllmEdit
local function transcription(http, request)
  local form = http.form
  form.language, form.stream_continuous_usage_stats = form.language or "en", form.stream
  form.ignore_eos = request.ignore_eos and "true" or nil
end

---@param request table
---@return table[] media the parts of the last message that are not text
local function media_of(request)
  local messages = common.messages(request)
  return common.map(common.parts(messages[#messages]), function(part)
    return part.type ~= "text" and part or nil
  end) --[[@as table[] ]]
end

---@param request table
---@return table
local function plain_input(request)
  request.sequences = request.input and #request.input or 1
  return { input = request.input or common.prompt(request), ignore_eos = request.ignore_eos }
end

---@param body_of fun(request: table): table
---@return fun(request: table): table
local function truncated(body_of)
  return function(request)
    local body = body_of(request)
    body.truncate_prompt_tokens = -1
    return body
  end
end

---@param arrange fun(request: table, media: table[]): table[] the content of a request that has media
---@return fun(request: table): table
local function embedded_chat(arrange)
  return truncated(function(request)
    local media = media_of(request)
    local messages = #media > 0 and { { role = "user", content = arrange(request, media) } }
    return { messages = messages or messages_of(request), ignore_eos = request.ignore_eos }
  end)
end

---@param request table
---@return table[]
local function text_and_media(request)
  return common.parts(request.messages[#request.messages])
end

---CLIP embeds an image or a text, never both.
---@param media table[]
---@return table[]
local function media_alone(_, media)
  return { { type = "text", text = "" }, unpack(media) }
end

---VLM2Vec takes the image, then an instruction; every second request adds the question.
---@param request table
---@param media table[]
---@return table[]
local function media_and_instruction(request, media)
  local question = (request.number or 0) % 2 == 1 and common.text_of(request.messages[#request.messages])
  local instruction = question and "Embed this image together with the next question: " .. question
  media[#media + 1] = { type = "text", text = instruction or "Embed this single image." }
  return media
end

---@param request table
---@return table
local function infinity_clip(request)
  local part = not request.input and media_of(request)[1]
  if not part then return plain_input(request) end
  return { input = part[part.type].url, modality = part.type:match("^%a+") }
end

---@param request table `input` is the query, then the documents
---@return table
local function rerank(request)
  local input = request.input or { common.prompt(request), request.prompt }
  request.sequences = #input - 1
  return { query = input[1], documents = table.move(input, 2, #input, 1, {}) }
end

---@param field string
---@param questions table asked about every prompt, unless `extra` has its own
---@return fun(request: table, target: table): table
local function decisions(field, questions)
  return function(request, target)
    local own = (target.extra or {}).questions
    request.sequences = #text.sorted_keys(type(own) == "table" and own or questions)
    return { [field] = common.prompt(request), questions = not own and questions or nil }
  end
end

local NULL = json.null
local NAMED_QUESTIONS = {
  topic = { type = "choice", criteria = { science = NULL, travel = NULL, sport = NULL, other = NULL } },
  actionable = { type = "noul", instructions = "Does it need a reply?" },
  clarity = { type = "score", criteria = { "hard", "fair", "easy" } },
}
local LISTED_QUESTIONS = {
  {
    type = "choice",
    instructions = "Name the subject.",
    choices = { { value = "science" }, { value = "travel" }, { value = "sport" }, { value = "other" } },
  },
  { type = "predicate", instructions = "Does it need a reply?" },
  {
    type = "score",
    instructions = "Is it easy to read?",
    levels = { { label = "hard" }, { label = "fair" }, { label = "easy" } },
  },
}

local EMBEDDINGS = "openai-embeddings"

-- stylua: ignore
---@type table<string, VllmProtocol>
M.PROTOCOLS = {
  ["openai"] = { base = "openai", edit = completions, samples = true, logprobs = true, token_ids = true },
  ["vllm"] = { base = "vllm", edit = completions, samples = true, logprobs = true, token_ids = true },
  ["openai-chat"] = { base = "openai-chat", edit = chat, samples = true, templates = true, media = true },
  ["openai-responses"] = { base = "openai-responses", edit = responses, samples = true, templates = true },
  ["openai-audio"] = { base = "openai-audio", edit = transcription },
  ["openai-embeddings"] = { base = EMBEDDINGS, body = truncated(plain_input), batches = true },
  ["openai-embeddings-chat"] = { base = EMBEDDINGS, body = embedded_chat(text_and_media), media = true,
    templates = true },
  ["openai-embeddings-clip"] = { base = EMBEDDINGS, body = embedded_chat(media_alone), media = true,
    templates = true },
  ["openai-embeddings-vlm2vec"] = { base = EMBEDDINGS, body = embedded_chat(media_and_instruction),
    media = true, templates = true },
  ["infinity-embeddings"] = { base = EMBEDDINGS, body = plain_input, path = "/embeddings", batches = true },
  ["infinity-embeddings-clip"] = { base = EMBEDDINGS, body = infinity_clip, path = "/embeddings",
    batches = true, media = true },
  ["vllm-pooling"] = { base = EMBEDDINGS, body = truncated(plain_input), path = "/pooling", batches = true,
    any_reply = true },
  ["vllm-rerank"] = { base = "rerank", body = truncated(rerank), path = "/v1/rerank", batches = true },
  ["vllm-systemone"] = { base = EMBEDDINGS, body = decisions("state", NAMED_QUESTIONS),
    path = "/v1/systemone", templates = true, any_reply = true },
  ["openai-decisions"] = { base = EMBEDDINGS, body = decisions("input", LISTED_QUESTIONS),
    path = "/v1/decisions", templates = true, any_reply = true },
  -- Those of benchmark_serving.py.
  ["openai-comp"] = { base = "openai", edit = completions, samples = true, logprobs = true, token_ids = true },
  ["sglang"] = { base = "sglang", edit = completions, samples = true, logprobs = true, token_ids = true },
  ["lmdeploy"] = { base = "lmdeploy", samples = true, logprobs = true },
  ["scalellm"] = { base = "scalellm", samples = true, logprobs = true },
  ["tgi"] = { base = "tgi", logprobs = true },
  ["tensorrt-llm"] = { base = "tensorrt-llm", logprobs = true },
  ["deepspeed-mii"] = { base = "deepspeed-mii" },
}

M.NAMES = text.sorted_keys(M.PROTOCOLS)

---The reply of a route that no built-in backend knows. Only its count of tokens is wanted.
---@param event table
---@param out Out
local function decode_any(event, out)
  local problem = common.problem(event)
  if problem then return out:fail(problem) end
  if event.data or next(event) == nil then out:results(#(event.data or {})) end
  local usage = event.usage or {}
  common.count(out, usage.prompt_tokens or usage.input_tokens or usage.total_tokens, 0)
end

---@param name string one of vLLM's backends
---@param options? { binary: boolean? } binary: pooling replies are bytes, not JSON
---@return Backend
function M.new(name, options)
  options = schema.check(options or {}, { binary = "boolean" }, "vllm.backend")
  local protocol = M.PROTOCOLS[name]
  if not protocol then
    errors.misuse("vLLM has no backend `%s`; %s", name, text.suggest(tostring(name), M.NAMES))
  end
  local backend = backends.load({ name = protocol.base, source = "built in" })
  local built_in = backend.request
  function backend.request(request, target)
    if protocol.body then
      local body = protocol.body(request, target)
      body.model = request.model
      return { path = protocol.path or "/v1/embeddings", json = body }
    end
    local http = built_in(request, target)
    if protocol.edit then protocol.edit(http, request) end
    return http
  end
  backend.name, backend.decode = name, protocol.any_reply and decode_any or backend.decode
  backend.counts_vectors = protocol.any_reply and decode_any or backend.counts_vectors
  if options.binary then backend.other = function() end end
  return backend
end

return M
