-- The prompts seen so far, as lists of ids. Each is kept as a link to the earlier one with which it shares
-- the most, and the ids that it adds, so a session of 100 long calls takes little more room than its last.
local child = require("benchlua.native.rng").child

local M = {}

local NO_IDS = {}

---@class PrefixNode
---@field base? PrefixNode
---@field from integer how many ids it shares with `base`
---@field ids any[] those that follow

---@class PrefixTree
---@field [number] PrefixNode by a digest of where it leaves its base, and with what id

---@param tree PrefixTree
---@param ids (string|number)[]
---@param node table becomes their PrefixNode
---@return integer shared how many of the first ids an earlier prompt had too
function M.insert(tree, ids, node)
  local base, shared, edge = nil, 0, 0
  while shared < #ids do
    edge = child(child(edge, shared), ids[shared + 1])
    if not tree[edge] then
      tree[edge] = node
      break
    end
    base = tree[edge]
    local own, from = base.ids, base.from
    local most = math.min(from + #own, #ids)
    repeat
      shared = shared + 1
    until shared >= most or own[shared - from + 1] ~= ids[shared + 1]
  end
  node.base, node.from = base, shared
  node.ids = shared < #ids and table.move(ids, shared + 1, #ids, 1, {}) or NO_IDS
  return shared
end

return M
