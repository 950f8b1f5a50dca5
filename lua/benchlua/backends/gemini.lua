local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")

local NONE = {}
-- Gemini leaves zeros out.
local NOTHING_CACHED = { cached_tokens = 0 }

local TOOL_MODES = { auto = "AUTO", required = "ANY", none = "NONE" }

---@param part table
---@return table
local function part_of(part)
  if part.type == "text" then
    return { text = part.text }
  elseif part.type == "input_audio" then
    return { inlineData = { mimeType = "audio/" .. part.input_audio.format, data = part.input_audio.data } }
  elseif part.type == "image_url" then
    local url, media_type, base64 = common.image(part)
    return base64 and { inlineData = { mimeType = media_type, data = base64 } }
      or { fileData = { fileUri = url } }
  end
  return part
end

---@param messages table[]
---@return table[]
local function contents_of(messages)
  local contents, tool_names, results = {}, {}, nil
  for _, message in ipairs(messages) do
    if message.role == "tool" then
      -- The results of one turn's calls go back in one message.
      if not results then
        results = {}
        contents[#contents + 1] = { role = "user", parts = results }
      end
      local response = { result = common.text_of(message) }
      results[#results + 1] =
        { functionResponse = { name = tool_names[message.tool_call_id], response = response } }
    elseif not common.is_system(message) then
      local parts = common.map(common.parts(message), part_of)
      for _, call in ipairs(message.tool_calls or {}) do
        tool_names[call.id] = call["function"].name
        local called = { name = call["function"].name, args = common.arguments(call) }
        parts[#parts + 1] = { functionCall = called, thoughtSignature = call.signature }
      end
      contents[#contents + 1] = { role = message.role == "assistant" and "model" or "user", parts = parts }
      results = nil
    end
  end
  return contents
end

---@param body table
---@param request table
local function add_tools(body, request)
  local declarations = common.map(request.tools, function(tool)
    local f = tool["function"] or tool
    return { name = f.name, description = f.description, parametersJsonSchema = f.parameters }
  end)
  body.tools = declarations[1] and { { functionDeclarations = declarations } }
  local choice = request.tool_choice
  if choice then
    local names = type(choice) == "table" and { choice["function"].name } or nil
    body.toolConfig =
      { functionCallingConfig = { mode = TOOL_MODES[choice] or "ANY", allowedFunctionNames = names } }
  end
end

---@param candidate table
---@param out bl.Out
local function decode_candidate(candidate, out)
  for _, part in ipairs(candidate.content and candidate.content.parts or NONE) do
    local call = part.functionCall
    if call then
      local arguments = bl.json.encode(call.args or {})
      out:tool_call({
        id = call.id,
        name = call.name,
        arguments = arguments,
        signature = part.thoughtSignature,
      })
    elseif part.thought then
      out:reasoning(part.text)
    elseif part.inlineData then
      out:tick()
    else
      out:text(part.text)
    end
  end
  if candidate.logprobsResult then
    for _, token in ipairs(candidate.logprobsResult.chosenCandidates or {}) do
      out:logprob(token.logProbability or 0) -- zeros are left out
    end
  end
  if candidate.finishReason then out:finish(candidate.finishReason) end
end

---@param event table
---@param out bl.Out
local function decode_chunk(event, out)
  local problem, blocked = common.problem(event), event.promptFeedback and event.promptFeedback.blockReason
  if problem then
    return out:fail(problem)
  elseif blocked then
    return out:finish("prompt blocked, " .. blocked)
  elseif event.candidates and event.candidates[1] then
    for i = 1, out.asked.choices > 1 and #event.candidates or 1 do
      decode_candidate(event.candidates[i], out:choice(event.candidates[i].index))
    end
  elseif out.framing == "body" and not out.finished then
    return out:fail(event)
  end
  local usage = event.usageMetadata
  if usage and usage.promptTokenCount then out:usage(NOTHING_CACHED) end
  out:usage(usage)
end

return bl.backend({
  description = "Gemini's streamGenerateContent",
  key_env = "GEMINI_API_KEY",
  auth = function(key)
    return { ["x-goog-api-key"] = key }
  end,
  unsupported = common.cannot("ignore_eos", "min_tokens", "response_format"),
  request = function(request)
    local messages, top_logprobs = common.messages(request), common.top_logprobs(request)
    local system = common.system_parts(messages)
    local body = {
      contents = contents_of(messages),
      systemInstruction = system and { parts = common.map(system, part_of) },
      generationConfig = {
        maxOutputTokens = request.max_tokens,
        temperature = request.temperature,
        topP = request.top_p,
        topK = request.top_k,
        seed = request.seed,
        stopSequences = common.stop_list(request),
        responseLogprobs = top_logprobs and true,
        logprobs = top_logprobs ~= 0 and top_logprobs or nil,
      },
    }
    add_tools(body, request)
    local model = common.escape((request.model:gsub("^models/", "")))
    local method = request.stream == false and "generateContent" or "streamGenerateContent?alt=sse"
    return {
      path = ("/v1beta/models/%s:%s"):format(model, method),
      json = body,
      framing = common.framing(request),
    }
  end,
  borrows_events = true,
  decode = function(event, out)
    if not event[1] then return decode_chunk(event, out) end
    for _, chunk in ipairs(event) do -- the stream without alt=sse: one array
      decode_chunk(chunk, out)
    end
  end,
  models = function(http)
    return common.models(http, "/v1beta/models?pageSize=1000", "models", function(model)
      return { id = model.name and model.name:gsub("^models/", ""), max_len = model.inputTokenLimit }
    end)
  end,
})
