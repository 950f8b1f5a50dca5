-- Expect: 12 ok, 0 failed, 0 cancelled. Branches of a session, and their joins.
local bl = require("benchlua")

local function ask(ctx)
  return ctx:send({ prompt = ctx:text(8), max_tokens = 2, ignore_eos = true })
end

return bl.scenario({
  mock = { ttft = "2ms" },
  load = { concurrency = 2, requests = 2 },
  setup = function(ctx)
    assert(ctx:wait(ctx:spawn(function(branch)
      return branch:http({ path = "/v1/models" }).status
    end)) == 200)
  end,
  session = function(ctx)
    local first = ctx:spawn(ask)
    local second = ctx:spawn(function(branch)
      assert(branch:wait(first).ok)
      branch:sleep("50ms")
      return ask(branch)
    end)
    ask(ctx)
    local replies = ctx:wait({ first, second })
    assert(replies[1].ok and replies[2].ok and ctx:now() >= ctx.time + 0.05)
    assert(ctx:parallel({ ask, ask, ask })[3].output_tokens == 2)
    assert(not pcall(ctx.parallel, ctx, { error }))
  end,
  thresholds = { "sessions.error_rate == 0%", "ttft{turn=1}.count == 2" },
})
