-- The Mersenne Twister, seeded and sampled as Python's `random` and NumPy's legacy generator do it. With it
-- a seed picks the same rows, adapters and arrival times as it does in vLLM, so old results stay comparable.
local bit = require("bit")

local band, bor, bxor, lshift, rshift, tobit = bit.band, bit.bor, bit.bxor, bit.lshift, bit.rshift, bit.tobit

local M = {}

local SIZE, MIDDLE = 624, 397

---@class VllmTwister
---@field state integer[] from 0
---@field position integer
---@field spare_normal? number
local Twister = {}
Twister.__index = Twister

---The low 32 bits of a product, which a double cannot hold whole.
---@param a integer
---@param b integer
---@return integer
function M.times(a, b)
  b = b % 2 ^ 32
  return tobit(lshift(rshift(a, 16) * b % 2 ^ 16, 16) + band(a, 0xffff) * b % 2 ^ 32)
end

---@param word integer
---@param factor integer
---@return integer
local function scramble(word, factor)
  return M.times(bxor(word, rshift(word, 30)), factor)
end

---As `numpy.random.seed(seed)`.
---@param seed integer below 2^32
---@return VllmTwister
function M.numpy(seed)
  local state = { [0] = tobit(seed) }
  for i = 1, SIZE - 1 do
    state[i] = tobit(scramble(state[i - 1], 1812433253) + i)
  end
  return setmetatable({ state = state, position = SIZE }, Twister)
end

---As `random.seed(seed)`.
---@param seed integer below 2^32
---@return VllmTwister
function M.python(seed)
  local self = M.numpy(19650218)
  local state, i = self.state, 1
  for step = 1, 2 * SIZE - 1 do
    local keyed = step <= SIZE
    state[i] =
      tobit(bxor(state[i], scramble(state[i - 1], keyed and 1664525 or 1566083941)) + (keyed and seed or -i))
    i = i + 1
    if i == SIZE then
      state[0], i = state[SIZE - 1], 1
    end
  end
  state[0] = lshift(1, 31)
  return self
end

---@return integer word from 0 to 2^32 - 1
function Twister:word()
  local state = self.state
  if self.position == SIZE then
    for i = 0, SIZE - 1 do
      local joined = bor(band(state[i], 0x80000000), band(state[(i + 1) % SIZE], 0x7fffffff))
      state[i] = bxor(state[(i + MIDDLE) % SIZE], rshift(joined, 1), band(-band(joined, 1), 0x9908b0df))
    end
    self.position = 0
  end
  local word = state[self.position]
  self.position = self.position + 1
  word = bxor(word, rshift(word, 11))
  word = bxor(word, band(lshift(word, 7), 0x9d2c5680))
  word = bxor(word, band(lshift(word, 15), 0xefc60000))
  return bxor(word, rshift(word, 18)) % 2 ^ 32
end

---@return number share from 0 to below 1
function Twister:float()
  local high = rshift(self:word(), 5)
  return (high * 2 ^ 26 + rshift(self:word(), 6)) / 2 ^ 53
end

---An index as Python draws it: from the high bits.
---@param count integer
---@return integer index from 1 to count
function Twister:python_index(count)
  local _, bits = math.frexp(count)
  local drawn
  repeat
    drawn = math.floor(self:word() / 2 ^ (32 - bits))
  until drawn < count
  return drawn + 1
end

---An index as NumPy draws it: from the low bits.
---@param count integer
---@return integer index from 1 to count
function Twister:numpy_index(count)
  if count == 1 then return 1 end
  local _, bits = math.frexp(count - 1)
  local drawn
  repeat
    drawn = self:word() % 2 ^ bits
  until drawn < count
  return drawn + 1
end

---As `numpy.random.randint(low, high + 1)`.
---@param low integer
---@param high integer
---@return integer
function Twister:int(low, high)
  return low + self:numpy_index(high - low + 1) - 1
end

---@param list any[] shuffled in place
---@param draw fun(self: VllmTwister, count: integer): integer
local function shuffle(self, list, draw)
  for i = #list, 2, -1 do
    local j = draw(self, i)
    list[i], list[j] = list[j], list[i]
  end
end

---@param list any[]
function Twister:python_shuffle(list)
  shuffle(self, list, self.python_index)
end

---@param list any[]
function Twister:numpy_shuffle(list)
  shuffle(self, list, self.numpy_index)
end

---Marsaglia's polar method, which makes two values at a time.
---@return number
function Twister:normal()
  local spare = self.spare_normal
  self.spare_normal = nil
  while not spare do
    local x = 2 * self:float() - 1
    local y = 2 * self:float() - 1
    local square = x * x + y * y
    if square < 1 and square > 0 then
      local scale = math.sqrt(-2 * math.log(square) / square)
      spare, self.spare_normal = scale * y, scale * x
    end
  end
  return spare
end

---@return number
function Twister:exponential()
  return -math.log(1 - self:float())
end

---@param shape number below 1
---@return number
function Twister:small_gamma(shape)
  while true do
    local uniform = self:float()
    local bound, base = self:exponential(), uniform
    if uniform > 1 - shape then
      local excess = -math.log((1 - uniform) / shape)
      bound, base = bound + excess, 1 - shape + shape * excess
    end
    local value = base ^ (1 / shape)
    if value <= bound then return value end
  end
end

---A gamma variate of scale 1; above shape 1, by Marsaglia and Tsang's method.
---@param shape number
---@return number
function Twister:gamma(shape)
  if shape == 1 then return self:exponential() end
  if shape < 1 then return self:small_gamma(shape) end
  local centre = shape - 1 / 3
  while true do
    local x = self:normal()
    local cube = (1 + x / math.sqrt(9 * centre)) ^ 3
    if cube > 0 then
      local uniform = self:float()
      if
        uniform < 1 - 0.0331 * x ^ 4 or math.log(uniform) < x * x / 2 + centre * (1 - cube + math.log(cube))
      then
        return centre * cube
      end
    end
  end
end

return M
