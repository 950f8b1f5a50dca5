-- Input: any text.
-- Property: whatever our strict reader takes, lua-cjson reads as the same value.
local cjson = require("cjson")
local read = require("benchlua.json_reader")

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  for key, member in pairs(a) do
    if not same(member, b[key]) then return false end
  end
  return true
end

return function(input)
  local strict, value = read(input, {}, cjson.null)
  read(input, {}, nil, { a = true }, 1) -- must not crash
  read(input, {}, nil, nil, nil, true) -- nor must the lenient reader
  if strict then assert(same(value, cjson.decode(input))) end
end
