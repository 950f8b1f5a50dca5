-- A Fisher-Yates shuffle that goes only as far as it is asked, so a few rows of a huge file cost little.
local M = {}

---@param count integer
---@param rng table
---@return fun(place: integer): integer the number, from 1 to `count`, at a place
function M.new(count, rng)
  local moved, settled = {}, 0
  return function(place)
    while settled < place do
      settled = settled + 1
      local other = rng:int(settled, count)
      moved[settled], moved[other] = moved[other] or other, moved[settled] or settled
    end
    return moved[place]
  end
end

return M
