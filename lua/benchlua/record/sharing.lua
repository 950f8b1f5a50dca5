-- What a record says of its place in a session's graph, and of the part of its prompt that was meant to be cached.
local json = require("benchlua.util.json")
local tables = require("benchlua.util.tables")

local M = {}

---@param tokens integer
---@return string such as "4-8k", in units of 1,024
local function context_range(tokens)
  local high = 1
  while high * 1024 < tokens do
    high = high * 2
  end
  return ("%d-%dk"):format(high / 2, high)
end

---@param record Record with its token counts
---@param request bl.Request
---@param exchange { keyed_tokens: integer?, history_share: number|false? }
---@param overhead integer tokens that the server adds to a prompt
function M.add(record, request, exchange, overhead)
  local input, cached = record.input_tokens or request.input_tokens, record.cached_tokens or 0
  if request.node then
    record.node, record.parents = request.node, json.array(request.parents)
    if input then record.tags = tables.union({ context = context_range(input) }, record.tags) end
  end
  local own = math.max(0, (input or 0) - overhead)
  local shared = request.shared_tokens
    or request.shared_fraction and math.floor(request.shared_fraction * own)
  if shared or cached > 0 then record.shared_tokens = (shared or 0) + overhead end
  local reusable = math.max(exchange.keyed_tokens or 0, math.ceil((exchange.history_share or 0) * own))
  if not shared and cached > 0 and reusable > 0 then
    record.reusable_tokens = math.min(cached, reusable + overhead)
  end
end

return M
