-- A backend with a quantity of its own, which hands over the server's usage as it came.
-- Expect: 3 ok, 0 failed, 0 cancelled
local bl = require("benchlua")

local backend = bl.backend({
  quantities = { letters = { unit = "letters" } },
  request = function(request)
    local body = { prompt = request.prompt, max_tokens = 4, stream = true, stream_options = { include_usage = true } }
    return { path = "/v1/completions", json = body }
  end,
  decode = function(event, out)
    local choice = event.choices[1]
    if choice then
      out:choice(choice.index):text(choice.text)
      out.state.letters = (out.state.letters or 0) + #choice.text
      out:usage({ letters = out.state.letters })
      if choice.finish_reason then out:finish(choice.finish_reason) end
    end
    out:usage(event.usage)
    out:timings(event.metrics)
  end,
})

return bl.scenario({
  target = { backend = backend },
  dataset = function()
    return "Hello"
  end,
  check = function(reply)
    return reply.output_tokens == 4 and reply.quantities.letters == #reply.text
  end,
  load = { requests = 3 },
  thresholds = { "letters.total > 0" },
})
