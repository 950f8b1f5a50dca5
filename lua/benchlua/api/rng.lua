-- Random draws that follow from a key alone, so that order and shard count change nothing.
local errors = require("benchlua.util.errors")
local native = require("benchlua.native.rng")

local child, draw = native.child, native.draw

---@class benchlua.Rng
---@field private key number
---@field private count integer
local Rng = {}
Rng.__index = Rng

---@return number uniform in [0, 1)
function Rng:float()
  self.count = self.count + 1
  return draw(self.key, self.count)
end

---@param low integer
---@param high integer
---@return integer uniform with both ends included
function Rng:int(low, high)
  if type(low) ~= "number" or type(high) ~= "number" or low > high then
    errors.misuse("rng:int(low, high) needs two numbers, the lower first")
  end
  return low + math.floor(self:float() * (high - low + 1))
end

---@param mean? number default 0
---@param deviation? number default 1
---@return number
function Rng:normal(mean, deviation)
  local radius = math.sqrt(-2 * math.log(1 - self:float()))
  return (mean or 0) + (deviation or 1) * radius * math.cos(2 * math.pi * self:float())
end

---@param mean? number default 1
---@return number
function Rng:exponential(mean)
  return -(mean or 1) * math.log(1 - self:float())
end

---By Marsaglia and Tsang's method.
---@param shape number
---@param scale? number default 1
---@return number
function Rng:gamma(shape, scale)
  if shape < 1 then return self:gamma(shape + 1, scale) * (1 - self:float()) ^ (1 / shape) end
  local d = shape - 1 / 3
  while true do
    local x = self:normal()
    local v = (1 + x / math.sqrt(9 * d)) ^ 3
    if v > 0 and math.log(1 - self:float()) < x * x / 2 + d - d * v + d * math.log(v) then
      return d * v * (scale or 1)
    end
  end
end

---A rank from 1 to `n`, with a chance in proportion to rank^-s. By rejection from the continuous
---curve, so it needs no table however large `n` is.
---@param n integer
---@param s? number default 1
---@return integer
function Rng:zipf(n, s)
  s = s or 1
  if type(n) ~= "number" or n < 1 or s < 0 then
    errors.misuse("rng:zipf(n, s) needs n of at least 1, and s of 0 or more")
  end
  local power = 1 - s
  local function area(x)
    return power == 0 and math.log(x) or x ^ power / power
  end
  local low, high = area(1.5) - 1, area(math.floor(n) + 0.5)
  while true do
    local u = low + self:float() * (high - low)
    local x = power == 0 and math.exp(u) or (u * power) ^ (1 / power)
    local rank = u < area(1.5) and 1 or math.min(math.floor(x + 0.5), math.floor(n))
    if rank == 1 or u >= area(rank + 0.5) - rank ^ -s then return rank end
  end
end

---@generic T
---@param list T[]
---@return T
function Rng:choice(list)
  if type(list) ~= "table" or #list == 0 then
    errors.misuse("rng:choice(list) needs a list with something in it")
  end
  return list[self:int(1, #list)]
end

local rng = {}

---@param parent number
---@param part? string|number
---@param ... string|number
---@return integer key
function rng.key(parent, part, ...)
  if part == nil then return parent end
  return rng.key(child(parent, part), ...)
end

---@param key number
---@return benchlua.Rng
function rng.new(key)
  return setmetatable({ key = key, count = 0 }, Rng)
end

return rng
