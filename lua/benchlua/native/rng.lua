local C = require("benchlua.native.ffi").declare("base/rng")

local rng = {}

---@param parent number
---@param part string|number
---@return integer key
function rng.child(parent, part)
  if type(part) == "number" then return C.bl_rng_key_number(parent, part) end
  return C.bl_rng_key_text(parent, part, #part)
end

---@param key number
---@param count integer
---@return number uniform in [0, 1)
function rng.draw(key, count)
  return C.bl_rng_draw(key, count)
end

return rng
