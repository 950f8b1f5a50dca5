local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")

return bl.backend({
  description = "DeepSpeed-MII's REST gateway, which does not stream; the model is the deployment's name",
  framing = "body",
  port = 51080,
  needs_model = true,
  unsupported = common.cannot("logprobs", "seed", "tools", "tool_choice", "response_format"),
  request = function(request)
    local greedy = request.temperature == 0 -- which MII spells differently
    local body = {
      prompts = { common.prompt(request) },
      max_new_tokens = request.max_tokens,
      min_new_tokens = request.min_tokens,
      ignore_eos = request.ignore_eos,
      do_sample = not greedy,
      temperature = not greedy and request.temperature or nil,
      top_p = request.top_p,
      top_k = (request.top_k or 0) > 0 and request.top_k or nil,
      stop = common.stop_list(request),
    }
    -- The default deployment name holds the model's id, slash and all.
    return { path = "/mii/" .. request.model:gsub("[^/]+", common.escape), json = body }
  end,
  decode = function(event, out)
    local result = event[1]
    if not result then return out:fail(event) end
    out:text(result.generated_text)
    out:usage({ input_tokens = result.prompt_length, output_tokens = result.generated_length })
    out:finish(result.finish_reason)
  end,
})
