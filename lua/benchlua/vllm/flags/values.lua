-- Reads the text of a flag's value as Python would. Each reader gives `value` or `nil, what it wanted`.
local json = require("benchlua.util.json")
local text = require("benchlua.util.text")

local M = {}

---@param word string
---@return integer?, string?
function M.integer(word)
  local digits = text.trim(word):gsub("(%d)_%f[%d]", "%1")
  local value = digits:find("^[+-]?%d+$") and tonumber(digits)
  if not value or math.abs(value) >= 2 ^ 53 then return nil, "a whole number" end
  return value
end

---@param word string
---@return number?, string?
function M.number(word)
  local plain = text.trim(word):lower():gsub("(%d)_%f[%d]", "%1")
  local value = (plain:find("^[+-]?[%d.][%d.e+-]*$") or plain:find("^[+-]?inf")) and tonumber(plain)
  if not value then return nil, "a number" end
  return value
end

---@param word string
---@return string
function M.text(word)
  return word
end

---@param word string
---@return table?, string?
function M.json(word)
  local value, why = json.decode_keeping_nulls(word)
  if type(value) ~= "table" or not word:find("^%s*{") then
    return nil, "a JSON object, such as '{\"key\": 1}'" .. (why and (" (%s)"):format(why) or "")
  end
  return value
end

---@param word string
---@return string[]
function M.names(word)
  return text.split(word, "[^,%s]+")
end

---@param word string
---@return number[]?, string?
function M.numbers(word)
  local numbers = {}
  for i, name in ipairs(M.names(word)) do
    numbers[i] = M.number(name)
    if not numbers[i] then return nil, "numbers with commas between them" end
  end
  if #numbers == 0 then return nil, "at least one number" end
  return numbers
end

---@param word string KEY=VALUE
---@return { key: string, value: string }?, string?
function M.pair(word)
  local key, value = word:match("^([^=]*)=(.*)$")
  if not key or text.trim(key) == "" then return nil, "KEY=VALUE" end
  return { key = text.trim(key), value = text.trim(value) }
end

local GOODPUT_METRICS = { ttft = true, tpot = true, e2el = true }

---@param word string METRIC:MILLISECONDS
---@return { metric: string, ms: number }?, string?
function M.objective(word)
  local metric, limit = word:match("^([^:]*):(.*)$")
  local ms = GOODPUT_METRICS[metric] and M.number(limit)
  if not ms or ms < 0 then return nil, "ttft:MS, tpot:MS or e2el:MS, with MS at least 0" end
  return { metric = metric, ms = ms }
end

---@param word string one ratio, or a JSON object with one for each side
---@return { input: number, output: number }?, string?
function M.range_ratio(word)
  local both = M.number(word)
  local ratio = both and { input = both, output = both } or M.json(word) or {}
  for _, side in ipairs({ "input", "output" }) do
    -- A plain 1 is let through: it is how older vLLM asked for fixed lengths.
    if type(ratio[side]) ~= "number" or ratio[side] < 0 or (ratio[side] >= 1 and both ~= 1) then
      return nil, 'a ratio from 0 to below 1, or {"input": RATIO, "output": RATIO}'
    end
  end
  return { input = ratio.input, output = ratio.output }
end

local BUCKET = "[\"']?%(%s*(%d+)%s*,%s*(%d+)%s*,%s*(%d+)%s*,?%s*%)[\"']?%s*:%s*([%d.eE+-]+)"

---@param word string a Python dictionary of (height, width, frames) to weight
---@return { height: integer, width: integer, frames: integer, weight: number }[]?, string?
function M.buckets(word)
  local buckets, sound, total = {}, true, 0
  local rest = word:gsub(BUCKET, function(height, width, frames, weight)
    local bucket = {
      height = tonumber(height),
      width = tonumber(width),
      frames = tonumber(frames),
      weight = tonumber(weight) or -1,
    }
    sound = sound and bucket.weight >= 0 and math.min(bucket.height, bucket.width, bucket.frames) >= 1
    buckets[#buckets + 1], total = bucket, total + bucket.weight
    return ""
  end)
  if not sound or total <= 0 or not rest:find("^%s*{[%s,]*}%s*$") then
    return nil, "'{(HEIGHT, WIDTH, FRAMES): WEIGHT, ...}' with sizes from 1 and a weight above 0"
  end
  return buckets
end

return M
