local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

---@param event table
---@param out Out
local function decode(event, out)
  local problem = common.problem(event)
  if problem then return out:fail(problem) end
  out.state.embeddings = event.data
  out:results(#common.map(event.data, function(item)
    local vector = item.embedding or item.data
    return vector and #vector > 0 or nil
  end))
  local usage = event.usage or {}
  out:usage({ input_tokens = usage.prompt_tokens or usage.total_tokens, output_tokens = 0 })
end

return bl.backend({
  description = "OpenAI embeddings (/v1/embeddings), on any server",
  framing = "body",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  generates = false,
  request = function(request)
    local input = request.input or request.token_ids or common.prompt(request)
    -- A vector is one string in base64, and far cheaper to parse than its numbers.
    return {
      path = "/v1/embeddings",
      json = { model = request.model, input = input, encoding_format = "base64" },
    }
  end,
  decode = decode,
  counts_vectors = decode,
  models = openai.models,
  tokenize = openai.tokenize,
})
