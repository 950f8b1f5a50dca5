-- An agent: the model calls a tool, the result joins the context, and so on until it answers.
--   benchlua run scenarios/agent.lua --mock --requests 8
local bl = require("benchlua")

local max_steps = bl.param("steps", 10, "a task fails after this many model calls")
local result_tokens = bl.param("result", 400, "tokens in each tool result")

local search = {
  name = "search",
  description = "Search the project's files",
  parameters = { type = "object", properties = { query = { type = "string" } }, required = { "query" } },
}
local tools = { { type = "function", ["function"] = search } }

local function agent(ctx)
  local messages = {
    { role = "system", content = ctx:text(1000, "instructions") }, -- keyed: every agent has the same
    { role = "user", content = "Search the files for this, then sum up: " .. ctx:text(100) },
  }
  for step = 1, max_steps do
    local reply = ctx:send({ messages = messages, tools = tools, max_tokens = 64 })
    if not reply.ok then return end
    if #reply.tool_calls == 0 then return ctx:record("steps", step) end
    table.insert(messages, reply.message)
    for _, call in ipairs(reply.tool_calls) do
      ctx:sleep(ctx.rng:exponential(0.1)) -- the tool at work
      table.insert(messages, { role = "tool", tool_call_id = call.id, content = ctx:text(result_tokens) })
    end
  end
  ctx:fail("no answer within the limit of steps")
end

return bl.scenario({
  target = { url = "http://localhost:8000" },
  session = agent,
  load = { concurrency = 8, requests = 100 }, -- 8 agents at once, 100 tasks in all
  mock = { tool_rounds = 3 },
})
