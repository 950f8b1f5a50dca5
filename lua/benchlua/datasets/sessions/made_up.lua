-- Prompts for calls of which only lengths and shared prefixes were recorded. No text is kept: each prompt is
-- written anew from the ids of its blocks.
--
-- A call adds the last reply, as the assistant's message, and then a user's message. Those places are settled
-- when a prefix first appears, so calls that share it also share what a chat template makes of it.
local new_table = require("table.new")
local prefix_tree = require("benchlua.datasets.sessions.prefix_tree")
local child = require("benchlua.native.rng").child

local M = {}

---The prompts within which equal ids give equal text. Its lists go by the tree's nodes, and their positions are
---in the recording's tokens, before any scaling.
---@class BlockScope
---@field key number
---@field tree PrefixTree
---@field block_tokens integer[] of each of its ids
---@field keys number[] of the text that has no ids
---@field input integer[]
---@field output integer[]
---@field shared integer[] tokens that it has in common with its base
---@field reply_end integer[] where the assistant's message ends that starts at `shared`; 0 without one

---@param key number
---@param room integer for so many calls
---@return BlockScope
function M.new_scope(key, room)
  local scope = { key = key, tree = prefix_tree.new(room) }
  for _, name in ipairs({ "block_tokens", "keys", "input", "output", "shared", "reply_end" }) do
    scope[name] = new_table(room, 0)
  end
  return scope
end

---Links a call to the earlier one whose prompt it continues.
---@param scope BlockScope
---@param recorded bl.RecordedCall
---@param block_tokens integer
---@param key number
---@param history? integer the node of the call that it names
---@param first integer the first node of its session
---@return integer node
function M.link(scope, recorded, block_tokens, key, history, first)
  local tree, ids, input = scope.tree, recorded.hash_ids, assert(recorded.input_tokens)
  local node = ids and tree:insert(ids) or tree:add(history or 0, 0)
  local base, block, reply_end = tree.base[node], ids and block_tokens or 1, 0
  local shared = ids and tree.from[node] * block or recorded.prefix_tokens or input
  shared = math.min(shared, scope.input[base] or 0, input)
  if base >= first then
    reply_end = shared + math.ceil(scope.output[base] / block) * block
    if reply_end >= input then
      reply_end = math.min(shared + scope.output[base], math.floor((shared + input) / 2))
    end
  end
  scope.keys[node], scope.input[node], scope.output[node] = key, input, recorded.output_tokens or 1
  scope.shared[node], scope.reply_end[node], scope.block_tokens[node] = shared, reply_end, block_tokens
  return node
end

---@param scope BlockScope
---@param node integer
---@return integer[] chain the nodes that its prompt is made of, the latest first
---@return integer[] ends of each one's part
local function chain_of(scope, node)
  local chain, ends, limit = {}, {}, scope.input[node]
  while node > 0 and limit > 0 do
    if scope.shared[node] < limit then
      chain[#chain + 1], ends[#chain + 1], limit = node, limit, scope.shared[node]
    end
    node = scope.tree.base[node]
  end
  return chain, ends
end

---The server counts the recorded length, because the template's tokens take the place of words: those of a
---turn at the start of its reply, and the rest at the prompt's end, where they shorten no shared prefix.
---@param ctx bl.Context
---@param scope BlockScope
---@param last integer its node
---@param scale number
---@return table[] messages
---@return integer tokens with the template's
function M.messages(ctx, scope, last, scale)
  local block, overhead, per_turn = scope.block_tokens[last], ctx:overhead(), ctx:overhead(2) - ctx:overhead()
  local budget = math.max(1, math.floor(scope.input[last] * scale) - overhead)
  local messages, counts, keys, written = {}, {}, {}, 0
  local function write(node, from, to)
    while from < to do
      local place = math.floor(from / block) + 1
      local id = scope.tree:id(node, place)
      local stop = (id or place <= scope.tree.from[node]) and math.min(to, place * block) or to
      local count = math.min(budget, math.floor(stop * scale)) - written
      if count > 0 then
        local key = id and child(scope.key, id) or scope.keys[node]
        keys[#keys + 1] = id and from % block == 0 and key or child(key, from)
        counts[#keys], written = count, written + count
      end
      from = stop
    end
  end
  local function close(role)
    messages[#messages + 1] = { role = role, content = ctx:blocks(counts, keys) }
    counts, keys = {}, {}
  end
  local chain, ends = chain_of(scope, last)
  for i = #chain, 1, -1 do
    local node = chain[i]
    local from, reply_end = scope.shared[node], math.min(scope.reply_end[node], ends[i])
    local scaled_end = math.floor(reply_end * scale)
    if keys[1] and scaled_end > written + per_turn and scaled_end < budget then
      close("user")
      written = written + per_turn
      write(node, from, reply_end)
      close("assistant")
      from = reply_end
    end
    write(node, from, ends[i])
  end
  counts[1], keys[1] = counts[1] or 1, keys[1] or scope.keys[last]
  close("user")
  return messages, budget + overhead
end

return M
