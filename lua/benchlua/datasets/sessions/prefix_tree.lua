-- The prompts seen so far, as lists of ids. Each is kept as a link to the earlier one with which it shares
-- the most, and the ids that it adds, so a session of 100 long calls takes little more room than its last.
--
-- A node is a number, and each of its fields a column: the collector would visit a table for each.
local new_table = require("table.new")
local child = require("benchlua.native.rng").child

local M = {}

-- The ids of many nodes share a list, of about this length.
local CHUNK_IDS = 2 ^ 16

---@class PrefixTree
---@field count integer of its nodes
---@field edges table<number, integer> nodes, by a digest of where each leaves its base, and with what id
---@field base integer[] 0 for none
---@field from integer[] how many ids it shares with its base
---@field private to integer[] how many it has in all
---@field private ids any[][] the list that holds those which it adds
---@field private offset integer[] what to add to an id's place in the prompt, for its place in that list
local Tree = {}
Tree.__index = Tree

---A list may leave out a start that it has in common with an earlier list.
---@class IdList
---@field [integer] string|number
---@field earlier? IdList
---@field kept? integer how many of the earlier list's ids come before its own
---@field node? integer once it is in a tree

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

---@param node integer
---@param place integer in its prompt
---@return any? id nil unless it is one that the node adds
function Tree:id(node, place)
  if place > self.from[node] and place <= self.to[node] then
    return self.ids[node][self.offset[node] + place]
  end
end

---Adds a node without ids, which no later one can find.
---@param base integer
---@param from integer
---@return integer node
function Tree:add(base, from)
  local node, chunk = self.count + 1, self.ids[self.count]
  if not chunk or #chunk >= CHUNK_IDS then chunk = {} end
  self.count, self.base[node], self.from[node], self.to[node] = node, base, from, from
  self.ids[node], self.offset[node] = chunk, #chunk - from
  return node
end

---@param list IdList
---@return integer node
function Tree:insert(list)
  local base = list.earlier and list.earlier.node or 0
  local ids = list.earlier and base == 0 and spell_out(list) or list
  local kept = ids.kept or 0
  local shared, count = kept, kept + #ids
  while base > 0 and self.from[base] >= kept do
    base = self.base[base]
  end
  while shared < count do
    local id = ids[shared - kept + 1]
    if base == 0 or self:id(base, shared + 1) ~= id then
      local edge = child(child(base, shared), id)
      if not self.edges[edge] then
        self.edges[edge] = self.count + 1
        break
      end
      base = self.edges[edge]
    end
    shared = shared + 1
  end
  local node = self:add(base, shared)
  table.move(ids, shared - kept + 1, #ids, self.offset[node] + shared + 1, self.ids[node])
  list.node, self.to[node] = node, count
  return node
end

---@param room? integer for so many nodes
---@return PrefixTree
function M.new(room)
  local tree = { count = 0, edges = {} }
  for _, name in ipairs({ "base", "from", "to", "ids", "offset" }) do
    tree[name] = new_table(room or 0, 0)
  end
  return setmetatable(tree, Tree)
end

return M
