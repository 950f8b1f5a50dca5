-- Prompts for calls of which only lengths and shared prefixes were recorded. No text is kept: each prompt is
-- written anew from the ids of its blocks.
--
-- A call adds the last reply, as the assistant's message, and then a user's message. Those places are settled
-- when a prefix first appears, so calls that share it also share what a chat template makes of it.
local prefix_tree = require("benchlua.datasets.sessions.prefix_tree")
local child = require("benchlua.native.rng").child

local M = {}

local NO_IDS = {}

---Positions are in the recording's tokens, before any scaling.
---@class MadeUp: PrefixNode
---@field base? MadeUp
---@field input integer
---@field output integer
---@field shared integer tokens that it has in common with `base`
---@field reply_end? integer where the assistant's message ends that starts at `shared`

---@class BlockScope
---@field tree PrefixTree
---@field key number equal ids give equal text within one scope
---@field block_tokens integer

---Links a call to the earlier one whose prompt it continues.
---@param scope BlockScope
---@param call MadeUp
---@param recorded bl.RecordedCall
---@param history? MadeUp
---@param in_session table<MadeUp, any> the earlier calls of its session
function M.link(scope, call, recorded, history, in_session)
  local block, shared = scope.block_tokens, recorded.prefix_tokens or math.huge
  if recorded.hash_ids then
    shared = prefix_tree.insert(scope.tree, recorded.hash_ids, call) * block
  else
    call.base, call.from, call.ids = history, 0, NO_IDS
    block = 1
  end
  local base = call.base
  call.shared = base and math.min(shared, base.input, call.input) or 0
  if not (base and in_session[base]) then return end
  local reply_end = call.shared + math.ceil(base.output / block) * block
  if reply_end >= call.input then
    reply_end = math.min(call.shared + base.output, math.floor((call.shared + call.input) / 2))
  end
  call.reply_end = reply_end
end

---@param call MadeUp
---@return MadeUp[] chain the calls that its prompt is made of, the latest first
---@return integer[] ends of each one's part
local function chain_of(call)
  local chain, ends, limit = {}, {}, call.input
  while call and limit > 0 do
    if call.shared < limit then
      chain[#chain + 1], ends[#chain + 1], limit = call, limit, call.shared
    end
    call = call.base
  end
  return chain, ends
end

---The server counts the recorded length, because the template's tokens take the place of words: those of a
---turn at the start of its reply, and the rest at the prompt's end, where they shorten no shared prefix.
---@param ctx bl.Context
---@param scope BlockScope
---@param call MadeUp
---@param scale number
---@return table[] messages
---@return integer tokens with the template's
function M.messages(ctx, scope, call, scale)
  local block, overhead, per_turn = scope.block_tokens, ctx:overhead(), ctx:overhead(2) - ctx:overhead()
  local budget = math.max(1, math.floor(call.input * scale) - overhead)
  local messages, counts, keys, written = {}, {}, {}, 0
  local function write(node, from, to)
    while from < to do
      local place = math.floor(from / block) + 1
      local id = node.ids[place - node.from]
      local stop = (id or place <= node.from) and math.min(to, place * block) or to
      local count = math.min(budget, math.floor(stop * scale)) - written
      if count > 0 then
        local key = id and child(scope.key, id) or node.key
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
  local chain, ends = chain_of(call)
  for i = #chain, 1, -1 do
    local node = chain[i]
    local from, reply_end = node.shared, math.min(node.reply_end or 0, ends[i])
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
  counts[1], keys[1] = counts[1] or 1, keys[1] or call.key
  close("user")
  return messages, budget + overhead
end

return M
