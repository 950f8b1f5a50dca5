-- Decodes frames without making garbage. Frames with the same outline share one tree of tables, whose
-- strings and numbers are overwritten: it is valid only until the next call.
local outlines = require("benchlua.native.outline")

-- A server has a handful; more mean that its keys are data.
local MAX_OUTLINES = 200

---@type table<string, (fun(): table)|false>
local fillers = {}
local known = 0

---@param tree table whose leaves say which value belongs there
---@param places { [1]: table, [2]: any }[]
---@return integer found
local function find_places(tree, places)
  local found = 0
  for key, member in pairs(tree) do
    if type(member) == "table" then
      found = found + find_places(member, places)
    elseif type(member) == "number" then
      places[member], found = { tree, key }, found + 1
    end
  end
  return found
end

---The filler is made as straight code, which the JIT compiles better than a loop over mixed types.
---@param outline string
---@param count integer
---@return (fun(): table)|false filler
local function compile(outline, count)
  local tree, places = outlines.numbered_tree(outline, count), {}
  -- A key may come twice.
  if not tree or find_places(tree, places) ~= count then return false end
  local lines, tables, keys = { "local tree, tables, keys, value = ... return function()" }, {}, {}
  for i = 1, count do
    tables[i], keys[i] = places[i][1], places[i][2]
    lines[i + 1] = ("tables[%d][keys[%d]] = value(%d)"):format(i, i, i)
  end
  return assert(load(table.concat(lines, "\n") .. "\nreturn tree end", "=[benchlua/filler]"))(
    tree,
    tables,
    keys,
    outlines.value
  )
end

---@param bytes string|ffi.cdata* followed by a NUL
---@param size integer
---@return table? value as json.decode gives it; nil if that has to decide
return function(bytes, size)
  local outline, count = outlines.of(bytes, size)
  local filler = fillers[outline]
  if filler == nil and outline and known < MAX_OUTLINES then
    filler = compile(outline, count)
    fillers[outline], known = filler, known + 1
  end
  return filler and filler() or nil
end
