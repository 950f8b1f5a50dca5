-- bl.conversation: a session that plays an item's `turns`, each on top of the replies so far.
local errors = require("benchlua.util.errors")
local origins = require("benchlua.api.origins")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")

local FIELDS = { think = "time|function" }

---@param item table
---@param messages table[]
---@param turn integer
---@return table
local function later_request(item, messages, turn)
  local request = tables.copy(item)
  request.prompt, request.input_tokens, request.messages = nil, nil, messages
  request.max_tokens = item.turn_max_tokens and item.turn_max_tokens[turn] or item.max_tokens
  return request
end

---@param given? { think: string|number|fun(ctx: table): string|number } the pause before each later turn
---@return fun(ctx: table) session
return function(given)
  local think = schema.check(given, FIELDS, "bl.conversation").think
  return origins.note({ name = "conversation", options = { think = think } }, function(ctx)
    local item = type(ctx.item) == "string" and { prompt = ctx.item } or ctx.item
    if not item then errors.usage("bl.conversation needs a `dataset` whose items have `turns`") end
    -- The first turn comes from the item, not from `turns`, since a warm-up or study gives it a fresh prefix.
    local messages = item.messages and { unpack(item.messages) }
      or { { role = "user", content = item.prompt } }
    local reply = ctx:send(item)
    for turn = 2, #(item.turns or {}) do
      if not reply.ok then return end
      messages[#messages + 1] = reply.message
      messages[#messages + 1] = { role = "user", content = item.turns[turn] }
      if think then ctx:sleep(type(think) == "function" and think(ctx) or think) end
      reply = ctx:send(later_request(item, messages, turn))
    end
  end)
end
