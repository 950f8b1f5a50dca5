-- A min-heap of tables by their `at`, in a plain list.
local heap = {}

---@param list { at: number }[]
---@param entry { at: number }
function heap.push(list, entry)
  local place = #list + 1
  while place > 1 do
    local parent = math.floor(place / 2)
    if list[parent].at <= entry.at then break end
    list[place], place = list[parent], parent
  end
  list[place] = entry
end

---@param list { at: number }[] not empty
---@return table earliest
function heap.pop(list)
  local first, last = list[1], table.remove(list)
  local count, place = #list, 1
  if count == 0 then return first end
  while 2 * place <= count do
    local child = 2 * place
    if child < count and list[child + 1].at < list[child].at then child = child + 1 end
    if last.at <= list[child].at then break end
    list[place], place = list[child], child
  end
  list[place] = last
  return first
end

return heap
