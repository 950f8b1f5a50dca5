-- The prompts seen so far, as lists of ids. Each is kept as a link to the earlier one with which it shares
-- the most, and the ids that it adds, so a session of 100 long calls takes little more room than its last.
local new_table = require("table.new")
local child = require("benchlua.native.rng").child

local M = {}

local NO_IDS = {}

---@class PrefixNode
---@field key number no other node has it
---@field base? PrefixNode
---@field from integer how many ids it shares with `base`
---@field ids any[] those that follow

---@class PrefixTree
---@field [number] PrefixNode by a digest of where it leaves its base, and with what id

---A list may leave out a start that it has in common with an earlier list.
---@class IdList
---@field [integer] string|number
---@field earlier? IdList
---@field kept? integer how many of the earlier list's ids come before its own
---@field node? PrefixNode once it is in a tree

---@param list IdList
---@return IdList whole
local function spell_out(list)
  local whole, wanted = {}, (list.kept or 0) + #list
  while wanted > 0 do
    local kept = list.kept or 0
    table.move(list, 1, wanted - kept, kept + 1, whole)
    list, wanted = list.earlier, math.min(wanted, kept)
  end
  return whole
end

---@param tree PrefixTree
---@param list IdList
---@param node table with its `key`; becomes the list's PrefixNode
---@return integer shared how many of the first ids an earlier prompt had too
function M.insert(tree, list, node)
  local base = list.earlier and list.earlier.node
  local ids = list.earlier and not base and spell_out(list) or list
  local kept = ids.kept or 0
  local shared, count = kept, kept + #ids
  while base and base.from >= kept do
    base = base.base
  end
  while shared < count do
    if not (base and base.ids[shared - base.from + 1] == ids[shared - kept + 1]) then
      local edge = child(child(base and base.key or 0, shared), ids[shared - kept + 1])
      if not tree[edge] then
        tree[edge] = node
        break
      end
      base = tree[edge]
    end
    shared = shared + 1
  end
  list.node, node.base, node.from = node, base, shared
  node.ids = shared < count and table.move(ids, shared - kept + 1, #ids, 1, new_table(count - shared, 0))
    or NO_IDS
  return shared
end

return M
