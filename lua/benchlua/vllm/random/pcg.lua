-- NumPy's `default_rng(seed).integers`: PCG64 behind a SeedSequence. With it a seed gives the same random
-- lengths as it does in vLLM. A 128-bit number is eight 16-bit digits, the lowest first.
local bit = require("bit")
local times = require("benchlua.vllm.random.twister").times

local bor, bxor, lshift, rshift = bit.bor, bit.bxor, bit.lshift, bit.rshift

local M = {}

local MULTIPLIER = { 0xf645, 0x9fcc, 0xdf64, 0x4385, 0x5da4, 0x1fc6, 0xed05, 0x2360 }
local ONE, TWO = { 1, 0, 0, 0, 0, 0, 0, 0 }, { 2, 0, 0, 0, 0, 0, 0, 0 }

---@param a integer[]
---@param b integer[]
---@param addend integer[]
---@return integer[] result a * b + addend, modulo 2^128
local function multiply_add(a, b, addend)
  local result, carry = {}, 0
  for place = 1, 8 do
    local sum = carry + addend[place]
    for i = 1, place do
      sum = sum + a[i] * b[place - i + 1]
    end
    result[place], carry = sum % 2 ^ 16, math.floor(sum / 2 ^ 16)
  end
  return result
end

---@param constant integer
---@param factor integer
---@return fun(word: integer): integer hash whose constant changes with each call
local function hasher(constant, factor)
  return function(word)
    word = bxor(word, constant)
    constant = times(constant, factor)
    word = times(word, constant)
    return bxor(word, rshift(word, 16))
  end
end

---@param seed integer below 2^32
---@return integer[] start
---@return integer[] stream
local function expand(seed)
  local hash = hasher(0x43b0d7e5, 0x931e8875)
  local pool = { hash(seed), hash(0), hash(0), hash(0) }
  for from = 1, 4 do
    for to = 1, 4 do
      if from ~= to then
        local mixed = times(pool[to], 0xca01f9dd) - times(hash(pool[from]), 0x4973f715)
        pool[to] = bxor(mixed, rshift(mixed, 16))
      end
    end
  end
  hash = hasher(0x8b51f9dd, 0x58f38ded)
  local numbers = { {}, {} }
  for _, digits in ipairs(numbers) do
    -- The high 64 bits come first.
    for i, place in ipairs({ 5, 7, 1, 3 }) do
      local word = hash(pool[i])
      digits[place], digits[place + 1] = word % 2 ^ 16, rshift(word, 16)
    end
  end
  return numbers[1], numbers[2]
end

---@class VllmPcg
---@field state integer[]
---@field increment integer[]
---@field spare? integer the high half of the last output
local Pcg = {}
Pcg.__index = Pcg

---@param seed integer below 2^32
---@return VllmPcg
function M.new(seed)
  local start, stream = expand(seed)
  local increment = multiply_add(stream, TWO, ONE)
  local state = multiply_add(multiply_add(increment, ONE, start), MULTIPLIER, increment)
  return setmetatable({ state = state, increment = increment }, Pcg)
end

---@return integer word from 0 to 2^32 - 1
function Pcg:word()
  local spare = self.spare
  if spare then
    self.spare = nil
    return spare
  end
  local state = multiply_add(self.state, MULTIPLIER, self.increment)
  local low = bor(bxor(state[1], state[5]), lshift(bxor(state[2], state[6]), 16))
  local high = bor(bxor(state[3], state[7]), lshift(bxor(state[4], state[8]), 16))
  local turn = rshift(state[8], 10)
  if turn >= 32 then
    low, high, turn = high, low, turn - 32
  end
  if turn > 0 then
    low, high =
      bor(rshift(low, turn), lshift(high, 32 - turn)), bor(rshift(high, turn), lshift(low, 32 - turn))
  end
  self.state, self.spare = state, high % 2 ^ 32
  return low % 2 ^ 32
end

---Lemire's method. As in NumPy, a range of one value draws nothing.
---@param low integer
---@param high integer included
---@return integer
function Pcg:int(low, high)
  local count = high - low + 1
  while count > 1 do
    local word = self:word()
    if times(word, count) % 2 ^ 32 >= 2 ^ 32 % count then
      local upper = rshift(word, 16) * count + math.floor(word % 2 ^ 16 * count / 2 ^ 16)
      return low + math.floor(upper / 2 ^ 16)
    end
  end
  return low
end

return M
