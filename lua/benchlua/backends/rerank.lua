local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

-- For a dataset of plain prompts: each is ranked as the one document.
local DEFAULT_QUERY = "What is this about?"

return bl.backend({
  description = "Reranking (/v1/rerank) on vLLM, llama.cpp and SGLang",
  framing = "body",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  generates = false,
  request = function(request)
    local body = {
      model = request.model,
      query = request.query or request.documents and request.prompt or DEFAULT_QUERY,
      documents = request.documents or { common.prompt(request) },
      top_n = request.top_n,
    }
    return { path = "/v1/rerank", json = body }
  end,
  decode = function(event, out)
    local problem = common.problem(event)
    if problem then return out:fail(problem) end
    out.state.results = event.results or event.data or event -- SGLang sends the bare list
    out:results(#out.state.results)
    local usage = event.usage or {}
    out:usage({ input_tokens = usage.prompt_tokens or usage.total_tokens, output_tokens = 0 })
  end,
  models = openai.models,
  tokenize = openai.tokenize,
})
