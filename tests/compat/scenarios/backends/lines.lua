local bl = require("benchlua")

return bl.backend({
  framing = "ndjson",
  request = function(request, target)
    local json = { model = target.model, prompt = request.prompt, options = { num_predict = request.max_tokens } }
    return { path = "/api/generate", method = "POST", headers = { ["x-own"] = request.own_field }, json = json }
  end,
  decode = function(event, out)
    if event.error then return out:fail(event.error) end
    out.state.frames = (out.state.frames or 0) + 1
    out:reasoning(event.thinking)
    out:text(event.response)
    if event.done then
      out:usage({ input_tokens = event.prompt_eval_count, output_tokens = event.eval_count })
      out:finish(event.done_reason)
    end
  end,
})
