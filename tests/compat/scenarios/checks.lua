-- Expect: 2 ok, 2 failed, 0 cancelled
local bl = require("benchlua")

return bl.scenario({
  dataset = function(ctx)
    return { prompt = "Hello", max_tokens = 4, row = { odd = ctx.index % 2 == 1, answer = "no word of the mock's" } }
  end,
  load = { requests = 4 },
  check = {
    bl.checks.no_loops(),
    bl.checks.tool_calls({ required = false }),
    function(reply, request, row)
      local others = { bl.checks.answer("answer"), bl.checks.json_schema({ type = "object" }) }
      return row.odd and not (others[1](reply, request, row) or others[2](reply, request, row)), "even", "even"
    end,
  },
})
